"""Draws the test picture, app/src/androidTest/assets/sunset.jpg."""

from pathlib import Path

import numpy as np
from PIL import Image

y, x = np.mgrid[0:120, 0:160] / 120
sun = np.exp(-((x - 0.8) ** 2 + (y - 0.55) ** 2) * 40)
sky = np.stack([0.6 + 0.5 * y + sun, 0.2 + 0.4 * y + sun * 0.6, 0.5 - 0.5 * y + sun * 0.3], axis=-1)
hills = y > 0.8 + 0.07 * np.sin(x * 9)
picture = np.where(hills[..., None], [0.15, 0.2, 0.1], sky).clip(0, 1)
path = Path(__file__).parent / "app/src/androidTest/assets/sunset.jpg"
Image.fromarray((picture * 255).astype(np.uint8)).save(path, quality=90)
