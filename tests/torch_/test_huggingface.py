import pytest
import torch
from transformers import AutoModel, AutoModelForCausalLM, BertConfig, Gemma2Config, LlamaConfig

from fewpoints.torch import register_attention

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


def test_what_cannot_be_honoured_is_refused():
    model = AutoModel.from_config(Gemma2Config(num_key_value_heads=2, head_dim=8, **TINY))
    with pytest.raises(ValueError, match="softcap"):
        hidden(model, register_attention(), torch.randint(20, (1, 9)))
    with pytest.raises(ValueError, match="keep is 0"):
        register_attention(keep=0)
