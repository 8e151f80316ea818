"""Real models, from Hugging Face, give the graphs and the answers that they should."""

import pytest
from tiny_models import checked_graph, kinds

from dojix.sim.nn import resnet18
from dojix.sim.nn.importers import detokenise, image_inputs, open_source, text_inputs

pytestmark = pytest.mark.soak

IMAGENET_BELL_COTE = 442


def test_every_layer_of_minilm_is_recognised():
    name = "Xenova/all-MiniLM-L6-v2"
    found = kinds(checked_graph(name, text_inputs(open_source(name), "A cat sat on the mat.")))
    assert (found["LayerNormalization"], found["Gelu"], found["Attention"]) == (13, 6, 6)


def test_smollm2_continues_a_text():
    source = open_source("HuggingFaceTB/SmolLM2-135M-Instruct", prefer_llama=True).last_only()
    token = source.reference(text_inputs(source, "The capital of France is"), ["next_token"])["next_token"]
    assert detokenise(source, token) == " Paris"


def test_resnet18_has_its_batch_norms_folded_and_sees_a_tower():
    model = resnet18.pretrained()
    source = open_source(model)
    inputs = image_inputs(source, resnet18.PHOTOGRAPHS[0])
    found = kinds(checked_graph(model, inputs))
    assert (found["Conv"], found["Mul"]) == (20, 0)
    assert source.reference(inputs, ["logits"])["logits"].argmax() == IMAGENET_BELL_COTE
