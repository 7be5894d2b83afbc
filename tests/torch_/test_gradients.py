from functools import partial

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss

from fewpoints.torch import per_example_gradients

LABELS = torch.tensor([0, 2, 1, 0, 0, 1])
WEIGHT = torch.tensor([1.0, 10.0, 3.0])
SHARES = torch.arange(18.0).view(6, 3).sin().softmax(dim=1)
SIGNS = (SHARES - 0.3).sign()
ONE_SIGN = SIGNS[:, 0]


def plain(loss, output, target):
    return loss(output, target)


def ctc(loss, output, target):
    steps = torch.stack([output, 2 * output, -output]).log_softmax(dim=2)
    return loss(steps, target[0], torch.full_like(target[1], 3), target[1])


# Each loss's options, its targets, and how it takes the model's output.
LOSSES = [
    (nn.CrossEntropyLoss, {"weight": WEIGHT}, LABELS, plain),
    (nn.CrossEntropyLoss, {"ignore_index": 0}, LABELS, plain),
    (nn.CrossEntropyLoss, {"weight": WEIGHT, "label_smoothing": 0.2}, LABELS, plain),
    (nn.CrossEntropyLoss, {"weight": WEIGHT}, SHARES, plain),
    (nn.NLLLoss, {"weight": WEIGHT, "ignore_index": 2}, LABELS, plain),
    (nn.MultiMarginLoss, {"weight": WEIGHT}, LABELS, plain),
    (nn.MultiLabelMarginLoss, {}, torch.stack([LABELS, LABELS - 1, 0 * LABELS - 1], 1), plain),
    (nn.MultiLabelSoftMarginLoss, {"weight": WEIGHT}, SIGNS.relu(), plain),
    (nn.BCEWithLogitsLoss, {"pos_weight": WEIGHT}, SHARES, plain),
    (nn.BCELoss, {"weight": WEIGHT}, SHARES, lambda f, x, y: f(x.sigmoid(), y)),
    *((kind, {}, SHARES, plain) for kind in (nn.MSELoss, nn.L1Loss, nn.SmoothL1Loss, nn.HuberLoss)),
    *((kind, {}, SHARES, plain) for kind in (nn.PoissonNLLLoss, nn.KLDivLoss)),
    *((kind, {}, SIGNS, plain) for kind in (nn.SoftMarginLoss, nn.HingeEmbeddingLoss)),
    (nn.GaussianNLLLoss, {}, SHARES, lambda f, x, y: f(x, y, x.exp())),
    (nn.CosineEmbeddingLoss, {}, ONE_SIGN, lambda f, x, y: f(x, x.exp(), y)),
    (nn.MarginRankingLoss, {"margin": 1}, ONE_SIGN, lambda f, x, y: f(x[:, 0], x[:, 1], y)),
    (nn.TripletMarginLoss, {}, SHARES, lambda f, x, y: f(x, y, -y)),
    (nn.TripletMarginWithDistanceLoss, {}, SHARES, lambda f, x, y: f(x, y, -y)),
    (nn.CTCLoss, {}, (torch.tensor([[1, 2]] * 6), 1 + LABELS % 2), ctc),
]


def taken_gradient(*modules):
    parameters = [p for module in modules for p in module.parameters() if p.requires_grad]
    gradient = torch.cat([p.grad.flatten() for p in parameters if p.grad is not None])
    for module in modules:
        module.zero_grad()
    return gradient


def check_against_backward(model, loss, inputs, targets, reduction="mean"):
    loss(model(**inputs) if isinstance(inputs, dict) else model(inputs), targets).backward()
    truth = taken_gradient(model)
    rows = per_example_gradients(model, loss, inputs, targets, backward=True)
    torch.testing.assert_close(taken_gradient(model), truth)
    torch.testing.assert_close(getattr(rows, reduction)(dim=0), truth)


@pytest.mark.filterwarnings("ignore:reduction. 'mean' divides")  # of KLDivLoss
@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize(("kind", "options", "targets", "call"), LOSSES)
def test_every_loss_leaves_the_ordinary_gradient(kind, options, targets, call, reduction):
    loss = partial(call, kind(**options, reduction=reduction))
    check_against_backward(nn.Linear(4, 3), loss, torch.randn(6, 4), targets, reduction)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_rows_match_one_backward_pass_each(device, reduction):
    model = nn.Sequential(nn.Linear(3, 4), nn.LayerNorm(4), nn.Linear(4, 2)).to(device)
    model[0].bias.requires_grad_(False)
    trainable = [p for p in model.parameters() if p.requires_grad]
    x, y = torch.randn(5, 3, device=device), torch.randint(2, (5,), device=device)
    each = [torch.autograd.grad(cross_entropy(model(x[i]), y[i]), trainable) for i in range(5)]
    truth = torch.stack([nn.utils.parameters_to_vector(g) for g in each])
    loss = nn.CrossEntropyLoss(reduction=reduction)
    torch.testing.assert_close(per_example_gradients(model, loss, x, y), truth)
    assert all(p.grad is None for p in trainable)
    for _ in range(2):
        per_example_gradients(model, cross_entropy, x, y, backward=True)
    torch.testing.assert_close(taken_gradient(model), 2 * truth.mean(dim=0))


def test_rows_carry_their_weights_and_ignored_ones_are_zero():
    model, x = nn.Linear(4, 3), torch.randn(6, 4)
    own = per_example_gradients(model, cross_entropy, x, LABELS)
    rows = per_example_gradients(model, nn.CrossEntropyLoss(WEIGHT, ignore_index=2), x, LABELS)
    weights = WEIGHT[LABELS] * (LABELS != 2)
    torch.testing.assert_close(rows, own * (weights / weights.mean())[:, None])


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(5, 3, padding_idx=0)

    def forward(self, ids, offsets, gain):
        scores = gain * self.embedding(ids) + offsets
        return {"time first": scores.transpose(0, 1), "best": scores.argmax(dim=2), "name": "tags"}


def test_a_dict_of_inputs_and_sequences_with_unequal_numbers_of_labels():
    inputs = {"ids": torch.randint(5, (4, 7)), "offsets": torch.randn(4, 7, 3), "gain": 2.0}
    tags = torch.randint(3, (4, 7)).masked_fill(torch.ones(4, 7).triu() > 0, -100)

    def loss(output, tags):
        return cross_entropy(output["time first"].permute(1, 2, 0), tags)

    check_against_backward(Tagger(), loss, inputs, tags)


class Branching(nn.Linear):
    def forward(self, x):
        return super().forward(x if x.isfinite().all() else x.nan_to_num())


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_a_model_that_branches_on_its_data_gets_the_same_rows(reduction):
    model, twin, x = Branching(4, 3), nn.Linear(4, 3), torch.randn(6, 4)
    twin.load_state_dict(model.state_dict())
    loss = nn.CrossEntropyLoss(WEIGHT, reduction=reduction)
    torch.testing.assert_close(*(per_example_gradients(m, loss, x, LABELS) for m in (model, twin)))
    check_against_backward(model, loss, x, LABELS, reduction)


def test_parameters_that_the_loss_uses_get_their_gradients():
    model, head, x = nn.Linear(4, 3), nn.Linear(3, 3), torch.randn(6, 4)

    def loss(output, labels):
        return cross_entropy(head(output), labels) + model.weight.square().sum()

    loss(model(x), LABELS).backward()
    truth = taken_gradient(model, head)
    per_example_gradients(model, loss, x, LABELS)
    assert head.weight.grad is None
    per_example_gradients(model, loss, x, LABELS, backward=True)
    torch.testing.assert_close(taken_gradient(model, head), truth)


def test_the_loss_and_the_gradient_see_the_same_dropout():
    model, x = nn.Sequential(nn.Linear(1, 50, bias=False), nn.Dropout(0.5)), torch.ones(4, 1)
    rows = per_example_gradients(model, lambda out, _: out.square().sum() / 8, x, None)
    weights = model[0].weight.detach().T.expand_as(rows)
    torch.testing.assert_close(rows, weights * (rows != 0))
    assert 0.35 < (rows != 0).float().mean() < 0.65
    assert not torch.equal(rows[0], rows[1])


@pytest.mark.parametrize(
    ("model", "loss", "message"),
    [
        (nn.BatchNorm1d(2), mse_loss, "Batch normalisation"),
        (nn.Linear(2, 2), nn.MSELoss(reduction="none"), "needs one number"),
        (nn.Sequential(nn.Linear(2, 2), nn.Flatten(0)), mse_loss, "no batch axis"),
        (nn.Linear(2, 2).requires_grad_(False), mse_loss, "no parameter"),
    ],
)
def test_what_has_no_ordinary_gradient_is_refused(model, loss, message):
    with pytest.raises(ValueError, match=message):
        per_example_gradients(model, loss, torch.ones(3, 2), torch.ones(3, 2), backward=True)
    assert all(p.grad is None for p in model.parameters())
