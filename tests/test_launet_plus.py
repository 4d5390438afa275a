import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from networks import build, plugin
from sr360.worker.flops import counting

loss = plugin("launet_plus", "loss")


def voting(votes, scale=4):
    model = build("launet_plus", scale=scale, channels=16, blocks=1).requires_grad_(False)
    for evaluator, drop in zip(model.evaluator, votes, strict=True):
        evaluator.linear_layer.bias.copy_(torch.tensor([0, 1e4 if drop else -1e4]))
    return model


@given(votes=st.lists(st.booleans(), min_size=12, max_size=12), scale=st.sampled_from([4, 8]))
def test_bands_dropped_from_the_poles_come_from_the_light_branch(votes, scale):
    model, image = voting(votes, scale), torch.rand(1, 3, 72, 4)
    north, south = (6 * min([*side, False].index(False), 5) for side in (votes, votes[::-1]))
    centred = model.sub_mean(image * 255)
    features = model.features(0, centred)
    first = model.picture(0, features, centred)
    assert model.dropped_rows(first) == (north, south)

    (light,) = model.early_exits([features], [first])
    from_light = ((model(image) - light / 255).abs().amax((0, 1, 3)) < 1e-5).tolist()
    assert from_light == [not north * scale <= row < (72 - south) * scale for row in range(72 * scale)]


def test_dropping_bands_saves_work():
    macs = []
    for votes in ([0] * 12, [1, 1, *[0] * 8, 1, 1], [1] * 12):
        with counting(model := voting(votes)) as count:
            model(torch.rand(1, 3, 72, 16))
        macs.append(count.macs)
    assert macs[0] > 1.2 * macs[1] > 2 * macs[2]


def test_reward_weighs_added_error_by_latitude():
    model = voting([0] * 12)
    reference = torch.zeros(1, 3, 192, 8)
    north, south = loss.drop_rewards(model, reference + 1.1, reference + 1, reference)
    # The share of the sphere in each 15° band, times 21% more error, against a price of 3% for all twelve.
    shares = -torch.cos(torch.arange(6) * torch.pi / 12).diff() / 2
    torch.testing.assert_close(north[0], 1 - shares * 0.21 / (0.03 / 12), atol=1e-3, rtol=0)
    torch.testing.assert_close(south, north)


@pytest.mark.parametrize(("rewards", "dropped"), [([1, 1, -3, 1, -3], 2), ([-3, 1, 1, -3, 1], 0), ([1] * 5, 5)])
def test_evaluators_learn_to_drop_what_pays(rewards, dropped):
    model = build("launet_plus", channels=8, blocks=1).train()
    picture, reward = torch.rand(2, 3, 96, 8) * 255, torch.tensor([rewards] * 2)
    optimiser = torch.optim.Adam(model.evaluator.parameters(), 0.01)
    for _ in range(60):
        optimiser.zero_grad()
        (-loss.expected_reward(model, model.drop_logits(picture), (reward, reward))).backward()
        optimiser.step()
    assert model.eval().dropped_rows(picture[:1]) == (4 * dropped, 4 * dropped)
