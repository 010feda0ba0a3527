"""Fourier transforms and windows. Phones have had an FFT since 1.11."""

import torch
from torch import fft, view_as_real

from families import Family, Results, family


@family("spectral_ops")
class Spectral(Family):
    def __init__(self):
        super().__init__(signal=torch.randn(64), image=torch.randn(4, 6), bins=torch.randn(4, 6, 2))
        self.size = 16

    def forward(self) -> Results:
        signal, image, size = self.signal, self.image, self.size
        bins = torch.view_as_complex(self.bins)
        window = torch.hann_window(size)
        # torch.stft passes an argument that 2.1.0 does not have.
        frames = torch.ops.aten.stft(signal, size, 4, size, window, False, True, True)
        return {
            "hann_window": window,
            "hamming_window": torch.hamming_window(size),
            "blackman_window": torch.blackman_window(size),
            "bartlett_window": torch.bartlett_window(size),
            "kaiser_window": torch.kaiser_window(size, True, 8.0),
            "stft": view_as_real(frames),
            "istft": torch.istft(frames, size, 4, size, window),
            "fft": view_as_real(fft.fft(signal)),
            "fft2": view_as_real(fft.fft2(image)),
            "fftn": view_as_real(fft.fftn(bins)),
            "ifft": view_as_real(fft.ifft(bins)),
            "ifft2": view_as_real(fft.ifft2(bins)),
            "ifftn": view_as_real(fft.ifftn(bins, norm="ortho")),
            "rfft": view_as_real(fft.rfft(signal)),
            "rfft2": view_as_real(fft.rfft2(image)),
            "rfftn": view_as_real(fft.rfftn(image, norm="forward")),
            "irfft": fft.irfft(fft.rfft(image), 6),
            "irfft2": fft.irfft2(fft.rfft2(image)),
            "irfftn": fft.irfftn(fft.rfftn(image)),
            "ihfft": view_as_real(fft.ihfft(signal).resolve_conj()),
            "hfft": fft.hfft(fft.ihfft(signal)),
            "fftfreq": fft.fftfreq(size),
            "rfftfreq": fft.rfftfreq(size),
            "fftshift": fft.fftshift(image),
            "ifftshift": fft.ifftshift(image[:3]),
        }
