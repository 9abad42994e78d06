"""A pydicom decoding plugin for the compressions of hospital archives that Pillow lacks."""

import imagecodecs
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

_DECODERS = {
    uid.JPEGExtended12Bit: "jpeg8_decode",
    uid.JPEGLossless: "jpegsof3_decode",
    uid.JPEGLosslessSV1: "jpegsof3_decode",
    uid.JPEGLSLossless: "jpegls_decode",
    uid.JPEGLSNearLossless: "jpegls_decode",
    uid.HTJ2KLossless: "jpeg2k_decode",
    uid.HTJ2KLosslessRPCL: "jpeg2k_decode",
    uid.HTJ2K: "jpeg2k_decode",
}


def register() -> None:
    for syntax in _DECODERS:
        get_decoder(syntax).add_plugin("fuzzyseg", (__name__, "decode_frame"))


def is_available(syntax: uid.UID) -> bool:
    return syntax in _DECODERS


def decode_frame(encoded: bytes, runner: DecodeRunner) -> bytes:
    frame = getattr(imagecodecs, _DECODERS[runner.transfer_syntax])(encoded)
    runner.set_option("bits_allocated", 8 * frame.itemsize)
    runner.set_option("planar_configuration", 0)
    # The sign is the top stored bit, also where the stream was coded with more.
    runner.set_option("jls_precision", runner.bits_stored)
    if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
        runner.set_option("photometric_interpretation", "RGB")
    return frame.tobytes()
