"""A pydicom decoding plugin for the JPEG family, on imagecodecs.

Of pydicom's own choices for JPEG Lossless, one is GPL and the other ends the process on damaged
data. This one raises, and releases the GIL.
"""

import numpy as np
from pydicom import uid
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder

_PLUGIN = "cacscore"
_END_OF_IMAGE = b"\xff\xd9"
_DECODERS = {
    uid.JPEGExtended12Bit: "jpeg8_decode",
    uid.JPEGLossless: "jpeg8_decode",
    uid.JPEGLosslessSV1: "jpeg8_decode",
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(
        (uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K),
        "jpeg2k_decode",
    ),
}
# Lossless ones come first, since a receiver takes the first that a sender offers too.
READABLE_SYNTAXES = sorted(
    [*uid.UncompressedTransferSyntaxes, uid.RLELossless, *_DECODERS],
    key=lambda syntax: syntax.is_compressed and "Lossless" not in syntax.name,
)


def plugin_for(transfer_syntax: uid.UID) -> str:
    """Empty where pydicom needs no help."""
    return _PLUGIN if transfer_syntax in _DECODERS else ""


def is_available(transfer_syntax: str) -> bool:
    return transfer_syntax in _DECODERS


def decode_frame(encoded: bytes, runner: DecodeRunner) -> bytes:
    import imagecodecs

    # libjpeg makes up the rest of a stream that ends early.
    if _END_OF_IMAGE not in encoded[-16:]:
        raise ValueError("the compressed image ends early")
    pixels = getattr(imagecodecs, _DECODERS[runner.transfer_syntax])(encoded)
    if pixels.shape != (runner.rows, runner.columns):
        raise ValueError(f"the compressed image has shape {pixels.shape}")
    return np.asarray(pixels).astype(runner.pixel_dtype, copy=False).tobytes()


for _transfer_syntax in _DECODERS:
    get_decoder(_transfer_syntax).add_plugin(_PLUGIN, (__name__, decode_frame.__name__))
