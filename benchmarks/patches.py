"""Synthetic patchy maps, cut from smooth Gaussian fields."""

import numpy as np
from scipy import fft
from scipy.special import ndtri


def smooth_field(random, shape, sigma):
    """White noise blurred over `sigma` pixels. Each pixel is exactly standard normal."""
    rows, cols = (np.exp(-2 * (np.pi * sigma * fft.fftfreq(side)) ** 2) for side in shape)
    gain = np.outer(rows, cols[: shape[1] // 2 + 1]) / np.sqrt(np.mean(rows**2) * np.mean(cols**2))
    noise = random.standard_normal(shape, np.float32)
    return fft.irfft2(fft.rfft2(noise) * gain.astype(np.float32), shape)


def class_edges(shares):
    return ndtri(np.cumsum(shares)[:-1])


def classify(field, shares):
    """Classes from 0, whose expected shares are `shares`."""
    labels = np.zeros(field.shape, np.uint8)
    for edge in class_edges(shares):
        labels += field > edge
    return labels


def disturb(random, field, sigma, correlation):
    """Another standard normal field, which strays from this one in patches."""
    stray = smooth_field(random, field.shape, sigma)
    return correlation * field + (1 - correlation**2) ** 0.5 * stray
