from segeval.cli import run

run()
