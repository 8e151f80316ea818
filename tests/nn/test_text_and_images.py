"""Texts and pictures become the inputs that a model was trained on."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from PIL import Image
from tiny_models import model_of

from dojix.sim.nn.graph import ModelError
from dojix.sim.nn.importers import detokenise, image_inputs, open_source, text_inputs

TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "truncation": {"direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0},
    "padding": {
        "strategy": {"Fixed": 9},
        "direction": "Right",
        "pad_id": 0,
        "pad_type_id": 0,
        "pad_token": "?",
    },
    "pre_tokenizer": {"type": "Whitespace"},
    "model": {"type": "WordLevel", "vocab": {"?": 0, "a": 1, "cat": 2, "sat": 3}, "unk_token": "?"},
}


def source_in(folder, names, kind, shape, **companions):
    model = model_of(f"y = Identity({names[0]})", {})
    model.graph.input.extend(helper.make_tensor_value_info(name, kind, shape) for name in names)
    onnx.save(model, folder / "model.onnx")
    for name, settings in companions.items():
        (folder / f"{name}.json").write_text(json.dumps(settings))
    return open_source(folder)


def encoder(folder, length):
    names = ["input_ids", "attention_mask", "position_ids"]
    config = {"max_position_embeddings": 4}
    return source_in(folder, names, TensorProto.INT32, [1, length], tokenizer=TOKENIZER, config=config)


def test_a_text_is_neither_padded_nor_cut_as_the_tokenizer_would(tmp_path):
    source = encoder(tmp_path, "tokens")
    inputs = text_inputs(source, "a cat sat")
    assert [value.tolist() for value in inputs.values()] == [[[1, 2, 3]], [[1, 1, 1]], [[0, 1, 2]]]
    assert inputs["input_ids"].dtype == np.int32
    assert detokenise(source, inputs["input_ids"]) == "a cat sat"


def test_a_text_is_padded_and_masked_for_a_model_of_fixed_length(tmp_path):
    assert text_inputs(encoder(tmp_path, 4), "a cat")["attention_mask"].tolist() == [[1, 1, 0, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [("a " * 5, "has 5 tokens, .* at most 4"), ("", "is empty"), ("\udcff", "valid Unicode")],
)
def test_a_bad_text_gets_a_sentence(tmp_path, text, message):
    with pytest.raises(ModelError, match=message):
        text_inputs(encoder(tmp_path, "tokens"), text)


def test_a_missing_or_damaged_tokenizer_gets_a_sentence(tmp_path):
    source = source_in(tmp_path, ["input_ids"], TensorProto.INT64, [1, None])
    with pytest.raises(ModelError, match=r"has no tokenizer\.json"):
        text_inputs(source, "a")
    (tmp_path / "tokenizer.json").write_text("{")
    with pytest.raises(ModelError, match="is damaged"):
        text_inputs(source, "a")


@pytest.fixture
def photograph():
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8))


def classifier(folder, shape=(1, 3, 14, 14), **companions):
    return source_in(folder, ["x"], TensorProto.FLOAT, shape, **companions)


HALF = [0.5] * 3
TIMM = {"input_size": [3, 14, 14], "crop_pct": 0.7, "interpolation": "bicubic", "mean": HALF, "std": HALF}
SQUASH = {"size": {"height": 14, "width": 14}, "resample": 3, "image_mean": HALF, "image_std": HALF}
CROP = SQUASH | {"size": {"shortest_edge": 20}, "do_center_crop": True, "crop_size": 14}


@pytest.mark.parametrize(
    ("companions", "size", "corner"),
    [
        ({"config": {"pretrained_cfg": TIMM}}, (30, 20), (8, 3)),
        ({"preprocessor_config": SQUASH}, (14, 14), (0, 0)),
        ({"preprocessor_config": CROP}, (30, 20), (8, 3)),
    ],
)
def test_a_picture_is_prepared_as_the_models_settings_say(tmp_path, photograph, companions, size, corner):
    photograph.save(tmp_path / "a.png")
    (x,) = image_inputs(classifier(tmp_path, (1, 3, None, None), **companions), tmp_path / "a.png")["x"]
    left, top = corner
    wanted = np.asarray(photograph.resize(size, Image.Resampling.BICUBIC))[top : top + 14, left : left + 14]
    np.testing.assert_allclose(x.transpose(1, 2, 0), wanted / 127.5 - 1, atol=0.01)


def test_a_picture_is_turned_upright_and_may_have_its_channels_last(tmp_path, photograph):
    exif = Image.Exif()
    exif[0x0112] = 6
    photograph.save(tmp_path / "a.png")
    photograph.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "b.png", exif=exif)
    first = image_inputs(classifier(tmp_path), tmp_path / "a.png")["x"]
    last = image_inputs(classifier(tmp_path, (1, 14, 14, 3)), tmp_path / "b.png")["x"]
    np.testing.assert_array_equal(first.transpose(0, 2, 3, 1), last)


@pytest.mark.parametrize(
    ("mode", "colour", "grey"),
    [("L", 51, 0.2), ("I;16", 51 * 257, 0.2), ("1", 1, 1), ("RGBA", 0, 1), ("CMYK", 0, 1)],
)
def test_any_mode_is_read_and_imagenets_convention_is_the_default(tmp_path, mode, colour, grey):
    Image.new(mode, (5, 900), colour).save(tmp_path / "a.tiff")
    x = image_inputs(classifier(tmp_path), tmp_path / "a.tiff")["x"]
    wanted = (grey - np.array([0.485, 0.456, 0.406])) / [0.229, 0.224, 0.225]
    np.testing.assert_allclose(x[0, :, 7, 7], wanted, rtol=1e-5)


def test_what_is_no_picture_or_takes_none_gets_a_sentence(tmp_path):
    for name in ("missing.png", "model.onnx"):
        with pytest.raises(ModelError, match="cannot read the picture"):
            image_inputs(classifier(tmp_path), tmp_path / name)
    with pytest.raises(ModelError, match="takes no text"):
        text_inputs(classifier(tmp_path), "a")
    with pytest.raises(ModelError, match="takes no picture"):
        image_inputs(encoder(tmp_path, 4), tmp_path / "a.png")
