// The search takes some signs as operators, so it would fail on a flag such as --fail-if.
document.addEventListener("DOMContentLoaded", () => {
  const send = searchWorker.postMessage.bind(searchWorker);
  searchWorker.postMessage = (message) =>
    send(message.query ? { query: message.query.replace(/[-+:^~]/g, " ") } : message);
});
