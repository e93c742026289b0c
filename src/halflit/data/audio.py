"""Audio files to mono samples."""

from contextlib import suppress

import numpy as np

from halflit.data import limits
from halflit.data.media import File, opened


def read_samples(file: File, rate: int | None) -> np.ndarray:
    """Float32 samples at `rate`, or else at the file's own, averaged over the channels."""
    import soundfile

    try:
        with opened(file.content) as stream, soundfile.SoundFile(stream) as sound:
            own_rate = sound.samplerate
            frames = min(sound.frames, limits.SECONDS_HEARD * own_rate)
            limits.require_within(limits.SAMPLE_RATE, own_rate, "it", "samples a second")
            limits.require_within(limits.SAMPLES, frames * sound.channels, "it", "samples")
            samples = sound.read(frames, "float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise ValueError("empty, or not audio in a supported format; convert M4A and AAC to WAV or FLAC") from error
    if not len(samples) or not np.isfinite(samples).all():
        raise ValueError("it holds no sound")
    if rate in (None, own_rate):
        return samples.mean(1)
    from scipy.signal import resample_poly  # slow to import

    return resample_poly(samples.mean(1), rate, own_rate).astype(np.float32)


def durations(files: list[File]) -> list[float]:
    """The seconds of each file that opens."""
    import soundfile

    found = []
    for file in files:
        with suppress(OSError, ValueError, soundfile.LibsndfileError), opened(file.content) as stream:
            found.append(soundfile.info(stream).duration)
    return found
