import pytest
import torch
import transformers
from transformers import AutoModel, AutoModelForCausalLM, BertConfig, Gemma2Config, LlamaConfig

from fewpoints.torch import per_example_gradients, register_attention

TINY = {
    "vocab_size": 20,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.1,
}
CONFIGS = {"bert": BertConfig, "llama": lambda **tiny: LlamaConfig(num_key_value_heads=2, **tiny)}


def hidden(model, implementation, ids, mask=None, **options):
    model.set_attn_implementation(implementation)
    with torch.no_grad():
        return model(ids, attention_mask=mask, **options).last_hidden_state


@pytest.mark.parametrize("name", CONFIGS)
@pytest.mark.parametrize("padding", [0, 30])
def test_models_stay_close_and_ignore_padding(device, name, padding):
    model = AutoModel.from_config(CONFIGS[name](**TINY)).to(device).eval()
    ids = torch.randint(20, (2, 200), device=device)
    real = (torch.arange(200) >= torch.tensor([[0], [padding]])).to(device)
    truth = hidden(model, "sdpa", ids, real)[real]
    torch.testing.assert_close(hidden(model, register_attention(), ids, real)[real], truth)
    thinned = register_attention("thinned", keep=100)
    out = hidden(model, thinned, ids, real)[real]
    assert 1e-4 < (out - truth).norm() / truth.norm() < 0.1
    torch.testing.assert_close(hidden(model, thinned, ids * real, real)[real], out)


@pytest.mark.filterwarnings("ignore:`past_key_values` is deprecated")  # renamed within version 5
def test_a_decoder_hides_the_future_and_continues_from_its_cache(device):
    model = AutoModelForCausalLM.from_config(CONFIGS["llama"](**TINY)).to(device).eval()
    ids, thinned = torch.randint(20, (1, 120), device=device), register_attention(keep=60)
    whole = hidden(model.model, thinned, ids)
    changed = hidden(model.model, thinned, torch.cat([ids[:, :90], 0 * ids[:, 90:]], dim=1))
    torch.testing.assert_close(whole[:, :90], changed[:, :90])

    cache = model(ids[:, :80], use_cache=True).past_key_values
    for span in (slice(80, 119), slice(119, 120)):
        part = hidden(model.model, thinned, ids[:, span], past_key_values=cache)
        assert (part - whole[:, span]).norm() / part.norm() < 0.15
    assert model.generate(ids, max_new_tokens=3, min_new_tokens=3).shape == (1, 123)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SplinterModel", {}),  # these three encoders never say that they are not causal
        ("AlignTextModel", {}),
        ("ClapTextModel", {}),
        ("BloomModel", {}),  # adds the mask to its own scores
        ("Gemma2Model", {"num_key_value_heads": 2, "head_dim": 8, "attn_logit_softcapping": None}),
        ("GemmaModel", {"num_key_value_heads": 2, "use_bidirectional_attention": True}),
        ("MistralModel", {"num_key_value_heads": 2, "sliding_window": 5}),
    ],
)
@pytest.mark.parametrize("padding", [0, 4])
def test_the_default_matches_eager_attention(name, options, padding):
    kind, outputs = getattr(transformers, name), []
    ids, real = (
        torch.randint(3, 20, (2, 12)),
        torch.arange(12) < torch.tensor([[12], [12 - padding]]),
    )
    for implementation in ("eager", register_attention()):
        torch.manual_seed(0)
        model = kind(kind.config_class(attn_implementation=implementation, **TINY, **options))
        outputs.append(model.eval()(ids, attention_mask=real.long()).last_hidden_state[real])
    torch.testing.assert_close(*outputs)


@pytest.mark.filterwarnings("ignore:`past_key_values` is deprecated")
def test_a_prompt_may_leave_a_static_cache_partly_empty():
    model = AutoModelForCausalLM.from_config(CONFIGS["llama"](**TINY)).eval()
    ids, cache = torch.randint(20, (1, 12)), transformers.StaticCache(model.config, 30)
    out = hidden(model.model, register_attention(), ids, past_key_values=cache)
    torch.testing.assert_close(out, hidden(model.model, "eager", ids))


@pytest.mark.parametrize(
    ("config", "n_queries", "extras", "message"),
    [
        (LlamaConfig, 6, {"sinks": torch.zeros(2)}, "uses sinks"),
        (LlamaConfig, 6, {"s_aux": torch.zeros(2)}, "uses s_aux"),
        (LlamaConfig, 6, {"indices": torch.zeros(1, 6, 2)}, "uses indices"),
        (LlamaConfig, 3, {}, "drops queries"),
        (transformers.BridgeTowerTextConfig, 6, {}, "without a causal mask"),
    ],
)
def test_layers_that_would_be_misread_are_refused(config, n_queries, extras, message):
    layer, keys = torch.nn.Module(), torch.randn(1, 2, 6, 4)
    layer.config, layer.is_causal = config(), True
    assert transformers.MODEL_MAPPING[LlamaConfig]._supports_sdpa  # which also imports the model
    attend = transformers.AttentionInterface()[register_attention()]
    with pytest.raises(ValueError, match=message):
        attend(layer, keys[:, :, :n_queries], keys, keys, None, **extras)


def test_per_example_gradients_take_a_tokenizers_padded_batch():
    model = transformers.BertForSequenceClassification(BertConfig(**TINY)).eval()
    real = (torch.arange(9) < torch.tensor([[9], [5], [7]])).long()
    batch = transformers.BatchEncoding(
        {"input_ids": torch.randint(20, (3, 9)), "attention_mask": real}
    )
    labels, weighted = torch.tensor([0, 1, 0]), torch.nn.CrossEntropyLoss(torch.tensor([1.0, 10]))
    truth = torch.autograd.grad(weighted(model(**batch).logits, labels), model.parameters())
    per_example_gradients(
        model, lambda out, y: weighted(out.logits, y), batch, labels, backward=True
    )
    torch.testing.assert_close([p.grad for p in model.parameters()], list(truth))


def test_what_cannot_be_honoured_is_refused():
    model = AutoModel.from_config(Gemma2Config(num_key_value_heads=2, head_dim=8, **TINY))
    with pytest.raises(ValueError, match="softcap"):
        hidden(model, register_attention(), torch.randint(20, (1, 9)))
    with pytest.raises(ValueError, match="keep is 0"):
        register_attention(keep=0)
