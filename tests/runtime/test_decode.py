import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mscfe_runtime.decode import decode, from_array
from mscfe_runtime.decoders.jxl_header import read_header
from mscfe_runtime.errors import PictureError, UnopenedFileError, UnsupportedFileError
from mscfe_runtime.formats import identify
from tests.helpers import encode, picture

pillow_heif.register_heif_opener()
PIXELS = picture(box=(10, 20, 60, 40))
DEEP = PIXELS.astype(np.uint16) * 257
LOSSLESS = {
    "png": encode(PIXELS),
    "bmp": encode(PIXELS, "BMP"),
    "tiff": encode(PIXELS, "TIFF"),
    "lzw tiff": encode(PIXELS, "TIFF", compression="tiff_lzw"),
    "big tiff": encode(PIXELS, "TIFF", big_tiff=True),
    "webp": encode(PIXELS, "WEBP", lossless=True),
    "jxl": imagecodecs.jpegxl_encode(PIXELS, lossless=True, effort=1),
    "opaque rgba": encode(Image.fromarray(PIXELS).convert("RGBA")),
    "16-bit png": cv2.imencode(".png", DEEP[..., ::-1])[1].tobytes(),
    "16-bit tiff": cv2.imencode(".tiff", DEEP[..., ::-1])[1].tobytes(),
    "16-bit jxl": imagecodecs.jpegxl_encode(DEEP, lossless=True, effort=1),
    "10-bit jxl": imagecodecs.jpegxl_encode(DEEP >> 6, lossless=True, effort=1, bitspersample=10),
}
LOSSY = {
    "jpeg": encode(PIXELS, "JPEG", quality=95),
    "progressive": encode(PIXELS, "JPEG", quality=95, progressive=True),
    "cmyk": encode(Image.fromarray(PIXELS).convert("CMYK"), "JPEG", quality=95),
    "avif": encode(PIXELS, "AVIF", quality=90, speed=10),
    "heic": encode(PIXELS, "HEIF", quality=90),
}
QUANTIZED = Image.fromarray(PIXELS).quantize()
INDEXED = {"gif": encode(QUANTIZED, "GIF"), "palette": encode(QUANTIZED)}
FILES = {name: bytes(data) for name, data in (LOSSLESS | LOSSY | INDEXED).items()}
# What is stored, for each EXIF orientation, if the picture is to be displayed upright.
STORED = {
    1: PIXELS,
    2: PIXELS[:, ::-1],
    3: PIXELS[::-1, ::-1],
    4: PIXELS[::-1],
    5: PIXELS.swapaxes(0, 1),
    6: np.rot90(PIXELS),
    7: PIXELS[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(PIXELS, -1),
}


def mean_error(data):
    return np.abs(decode(data).pixels.astype(int) - PIXELS).mean()


@pytest.mark.parametrize("name", LOSSLESS)
def test_lossless_containers_give_the_same_pixels(name):
    assert np.array_equal(decode(FILES[name]).pixels, PIXELS)
    assert np.array_equal(decode(FILES[name], 40).pixels, from_array(PIXELS, 40).pixels)


@pytest.mark.parametrize("name", LOSSY)
def test_lossy_containers_give_nearly_the_same(name):
    assert mean_error(FILES[name]) < 6


@pytest.mark.parametrize("name", INDEXED)
def test_indexed_containers_give_their_palettes_colours(name):
    palette = np.reshape(QUANTIZED.getpalette(), (-1, 3))
    assert np.array_equal(decode(FILES[name]).pixels, palette[np.asarray(QUANTIZED)])


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_16_bit_grey_is_scaled(kind):
    assert np.array_equal(decode(encode(DEEP[..., 1], kind)).pixels[..., 0], PIXELS[..., 1])


def test_what_is_transparent_is_white():
    layer = np.dstack([PIXELS, np.where(PIXELS[..., 0] == 255, 0, 255).astype(np.uint8)])
    assert np.array_equal(decode(encode(layer)).pixels, np.where(layer[..., 3:], PIXELS, 255))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_out_upright(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encode(STORED[orientation], kind, exif=exif.tobytes(), **({"speed": 10} if kind == "AVIF" else {}))
    assert decode(data).size == (192, 128)
    assert mean_error(data) < 6


@pytest.mark.parametrize("kind", ["GIF", "TIFF", "WEBP", "PNG", "MPO", "JXL"])
def test_frames_are_counted_and_the_first_is_read(kind):
    frames = [PIXELS, picture(seed=1), picture(seed=2)]
    if kind == "JXL":
        data = bytes(imagecodecs.jpegxl_encode(np.stack(frames), lossless=True, effort=1))
    else:
        data = encode(PIXELS, kind, save_all=True, append_images=list(map(Image.fromarray, frames[1:])))
    assert (decode(data).details.frames, decode(data).details.frame) == (3, 1)
    assert mean_error(data) < 6


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("share", [0.02, 0.6])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_truncated_file_is_never_half_decoded(name, share):
    with pytest.raises(PictureError):
        decode(FILES[name][: int(share * len(FILES[name]))])


@pytest.mark.parametrize("name", ["jpeg", "progressive", "cmyk", "png"])
@pytest.mark.parametrize("damage", ["closed early", "zeroed tail", "lost sector"])
def test_carving_damage_is_found(name, damage):
    data = FILES[name]
    half, ending = len(data) // 2, data[-12:] if name == "png" else data[-2:]
    rest = {"closed early": ending, "zeroed tail": bytes(half), "lost sector": data[half + 512 :]}[damage]
    with pytest.raises(PictureError, match="truncated or corrupt"):
        decode(data[:half] + rest)


def test_a_zeroed_sector_is_told_from_a_flat_area():
    data = FILES["jpeg"]
    with pytest.raises(PictureError, match="sectors"):
        decode(data[:2048] + bytes(512) + data[2560:])
    flat = encode(np.pad(PIXELS, ((600, 600), (600, 0), (0, 0)), constant_values=255), "JPEG", optimize=True)
    assert bytes(1024) in flat
    assert decode(flat).size == (792, 1328)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_harmless_jpeg_quirks_change_nothing():
    data = FILES["jpeg"]
    tables = data.index(b"\xff\xdb")
    broken_exif = data[:2] + b"\xff\xe1\x00\x10Exif\0\0II*\0\xff\xff\xff\x7f" + data[2:]
    for quirky in (data + b"trailer", data[:tables] + bytes(30) + data[tables:], broken_exif):
        assert np.array_equal(decode(quirky).pixels, decode(data).pixels)


def test_a_large_jpeg_is_decoded_smaller_but_reports_its_size():
    decoded = decode(encode(picture((1603, 1201)), "JPEG"), at_least=300)
    assert (decoded.size, decoded.pixels.shape) == ((1603, 1201), (301, 401, 3))


def test_too_many_pixels_are_refused_from_the_header(red_localizer):
    header = b"IHDR" + struct.pack(">II", 20000, 20000) + FILES["png"][24:29]
    png = FILES["png"][:12] + header + struct.pack(">I", zlib.crc32(header)) + FILES["png"][33:]
    start = FILES["jpeg"].index(b"\xff\xc0") + 5
    jpeg = FILES["jpeg"][:start] + struct.pack(">HH", 20000, 20000) + FILES["jpeg"][start + 4 :]
    jxl = b"\xff\x0a" + (2 << 1 | 19999 << 3 | 1 << 21 | 1 << 24).to_bytes(8, "little")
    for data in (png, jpeg, jxl):
        with pytest.raises(PictureError, match="the limit is 250 megapixels"):
            red_localizer.localize(data)


@given(st.integers(1, 700), st.integers(1, 40), st.booleans())
def test_jxl_header_gives_the_size(width, height, boxed):
    data = imagecodecs.jpegxl_encode(np.zeros((height, width), np.uint16), effort=1, usecontainer=boxed)
    assert read_header(bytes(data)) == ((width, height), 16, False)


@given(
    st.sampled_from(["jpeg", "png", "gif", "bmp", "tiff", "webp", "jxl"]), st.integers(0, 400), st.binary(max_size=8)
)
def test_any_damage_gives_a_result_or_a_picture_error(red_localizer, name, place, junk):
    data = FILES[name][:place] + junk + FILES[name][place + len(junk) :]
    (outcome,) = red_localizer.stream([data])
    assert getattr(outcome, "heatmap", None) is not None or outcome.reason


@pytest.mark.parametrize(
    ("head", "name", "kind", "words"),
    [
        (b"%PDF-1.7", "a.jpg", UnopenedFileError, "a PDF file"),
        (b"PK\x03\x04" + bytes(26) + b"[Content_Types].xml", "a", UnopenedFileError, "an Office file"),
        (b"PK\x03\x04" + bytes(40), "a", UnopenedFileError, "an archive"),
        (b"\0\0\0\x18ftypmp42", "a", UnopenedFileError, "a video"),
        (b"II*\0\x10\0\0\0CR\x02\0", "a", UnopenedFileError, "camera RAW"),
        (b"MM\0*\0\0\0\x08", "a.NEF", UnopenedFileError, "camera RAW"),
        (b"BMW service history, 2019 to 2024", "a.txt", UnsupportedFileError, "not a picture"),
        (b"\0\x05\x16\x07\0\x02", "._a.jpg", UnsupportedFileError, "not a picture"),
        (b"<html>", "a.jpg", PictureError, "named like a picture"),
        (b"", "a.jpg", PictureError, "empty"),
    ],
)
def test_other_files_are_named(head, name, kind, words):
    with pytest.raises(PictureError, match=words) as caught:
        identify(head, name)
    assert type(caught.value) is kind


def test_a_12_bit_jpeg_is_named():
    with pytest.raises(UnopenedFileError, match="12-bit JPEG"):
        decode(bytes(imagecodecs.jpeg8_encode(DEEP >> 4, bitspersample=12)))


def test_a_renamed_dng_is_not_taken_for_its_thumbnail():
    with pytest.raises(UnopenedFileError, match="camera RAW"):
        decode(encode(PIXELS, "TIFF", tiffinfo={50706: b"\x01\x04\0\0"}))
