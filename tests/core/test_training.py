import json
import pickle

import pytest
import torch

from mscfe_core.checkpoint import load_checkpoint, read_header, read_tensors, save_checkpoint, write_tensors
from mscfe_core.config import load_config
from mscfe_core.network.model import Mscfe
from mscfe_core.training.balance import balance
from mscfe_core.training.offsite import write_parts
from mscfe_core.training.schedule import Schedule
from mscfe_runtime import Localizer
from mscfe_runtime.bundled import BUNDLED_CHECKPOINT
from mscfe_runtime.errors import ModelError
from mscfe_runtime.model_info import ModelInfo
from tests.helpers import encode, mscfe, picture, small_config, write_files, write_small_preset


@pytest.fixture
def train(tmp_path):
    photos = write_files(tmp_path / "photos", {f"{i}.jpg": encode(picture(seed=i), "JPEG") for i in range(30)})
    preset = write_small_preset(tmp_path, schedule="linear", warmup_steps=1)

    def run(name, *options, status=0):
        fixed = ["--preset", preset, "--device", "cpu", "--validation-samples", 4]
        return mscfe("train", photos, "--out", tmp_path / name, *fixed, *options, status=status)

    return run


def weights(folder):
    return read_tensors(folder / "model.safetensors")[0]


def test_a_resumed_run_equals_an_unbroken_one(train, tmp_path):
    assert "Finished" in train("whole")
    assert "Stopped" in train("broken", "--minutes", 0)
    assert "step 2/4" in train("broken", "--minutes", 0, "--resume")
    assert "Finished" in train("broken", "--resume", "--workers", 1)
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), atol=0, rtol=0)
    assert 0 <= json.loads((tmp_path / "whole" / "log.jsonl").read_text().splitlines()[-1])["f1"] <= 1


def test_a_model_keeps_its_overview_until_told_otherwise(train, tmp_path):
    def overviews(path):
        return load_checkpoint(path).info.overviews

    def balanced(source, name, *options):
        out = tmp_path / f"{name}.safetensors"
        mscfe("balance", source, tmp_path / "photos", "--samples", 2, "--out", out, *options)
        return out

    write_small_preset(tmp_path, {"buckets": [[208, 96], [128, 192]]})
    plain, tuned = (tmp_path / name / "model.safetensors" for name in ("plain", "tuned"))
    train("plain", "--minutes", 0)
    train("tuned", "--minutes", 0, "--init", balanced(plain, "first", "--overview"))
    train("tuned", "--minutes", 0, "--resume")
    mscfe("average", plain, tuned, "--out", mean := tmp_path / "mean.safetensors")
    write_parts(balanced(mean, "kept"), tmp_path / "parts")
    assert overviews(tmp_path / "parts" / "kept.safetensors.00") == ((112, 64), (64, 96))
    assert overviews(plain) == overviews(dropped := balanced(mean, "dropped", "--no-overview")) == ()
    mixed = ["--engine", tmp_path / "kept.safetensors", "--out", tmp_path / "mixed.safetensors"]
    assert "was not exported from" in mscfe("calibrate", dropped, tmp_path / "photos", *mixed, status=2)


def test_an_earlier_run_is_neither_replaced_nor_continued_differently(train):
    train("run", "--minutes", 0)
    assert "holds an earlier run" in train("run", status=2)
    assert "another seed" in train("run", "--resume", "--seed", 1, status=2)


def test_a_run_stored_without_the_ranking_setting_resumes(train, tmp_path):
    train("run", "--minutes", 0)
    tensors, identity = read_tensors(state := tmp_path / "run" / "state.safetensors")
    preset = json.loads(identity["preset"])
    del preset["training"]["ranking"]
    write_tensors(state, tensors, identity | {"preset": json.dumps(preset)})
    assert "step 2/4" in train("run", "--minutes", 0, "--resume")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_mixed_precision_gives_a_usable_model(train, tmp_path, device):
    train("run", "--mixed", "--minutes", 0, "--device", device)
    with Localizer(tmp_path / "run" / "model.safetensors") as localizer:
        assert localizer.localize(picture()).heatmap.shape == (128, 192)


def test_the_bundled_model_can_be_fine_tuned_on_a_data_set(tmp_path):
    pixels = picture(box=(10, 20, 60, 40))
    write_files(tmp_path / "set", {"images/a.png": encode(pixels), "masks/a.png": encode(pixels[..., 0] == 255)})
    (tmp_path / "tune.yaml").write_text("base: default\ntraining: {crops: [[64, 64]], batch_size: 2}")
    options = ["--preset", tmp_path / "tune.yaml", "--init", "bundled", "--minutes", 0]
    mscfe("train", "--dataset", tmp_path / "set", "--out", tmp_path / "run", *options)
    tuned, bundled = load_checkpoint(tmp_path / "run" / "model.safetensors"), load_checkpoint(BUNDLED_CHECKPOINT)
    assert 0 < (tuned.network.rgb.project.weight - bundled.network.rgb.project.weight).abs().max() < 1e-3
    assert torch.equal(*(model.network.rgb.backbone.patches.weight for model in (tuned, bundled)))
    assert tuned.info.standard is None


def test_the_papers_rate_halves_every_five_of_25_epochs():
    schedule = Schedule(load_config("paper").training, pictures=1000)
    assert schedule.steps == 2500
    assert [schedule.factor(step) for step in (0, 499, 500, 1000, 2499)] == [1, 1, 0.5, 0.25, 0.0625]


def test_calibration_sets_and_keeps_both_thresholds(tmp_path):
    torch.manual_seed(0)
    network = Mscfe(small_config(tmp_path).network)
    network.heads.heads[0].head[-1].bias.data.fill_(1.5)
    save_checkpoint(tmp_path / "a.safetensors", network)
    photos = write_files(tmp_path / "photos", {f"{i}.png": encode(picture(seed=i)) for i in range(10)})
    mscfe("calibrate", tmp_path / "a.safetensors", photos, "--rate", 0.2, "--out", tmp_path / "b.safetensors")
    mscfe("calibrate", tmp_path / "b.safetensors", photos, "--thorough", "--out", tmp_path / "c.safetensors")
    with Localizer(tmp_path / "c.safetensors") as localizer:
        assert sum(result.verdict == "indicators" for result in localizer.stream(photos.iterdir())) == 2
        assert (localizer.info.standard.false_alarms, localizer.info.thorough.false_alarms) == (2, 0)


def test_an_older_model_gains_the_close_look_only_with_the_loss_of_its_threshold(tmp_path):
    network = Mscfe(small_config(tmp_path).network)
    old, kept, new = (tmp_path / f"{name}.safetensors" for name in ("old", "kept", "new"))
    save_checkpoint(old, network, ModelInfo(network.config.buckets, close_look=False))
    photos = write_files(tmp_path / "photos", {"0.png": encode(picture())})
    mscfe("calibrate", old, photos, "--out", kept)
    mscfe("average", kept, "--out", new)
    infos = [load_checkpoint(path).info for path in (kept, new)]
    assert [(info.close_look, bool(info.standard)) for info in infos] == [(False, True), (True, False)]
    refusal = mscfe("calibrate", new, photos, "--engine", kept, "--out", tmp_path / "mixed.safetensors", status=2)
    assert "was not exported from" in refusal


def test_checkpoints_of_one_network_are_averaged(tmp_path):
    networks = [Mscfe(small_config(tmp_path, {"use_csf": i < 3}).network) for i in range(4)]
    paths = [tmp_path / f"{i}.safetensors" for i in range(4)]
    for path, network in zip(paths, networks, strict=True):
        save_checkpoint(path, network)
    assert "another network" in mscfe("average", *paths, "--out", tmp_path / "model.safetensors", status=2)
    mscfe("average", *paths[:3], "--out", tmp_path / "model.safetensors")
    expected = sum(network.rgb.project.weight for network in networks[:3]) / 3
    torch.testing.assert_close(weights(tmp_path)["rgb.project.weight"], expected)


@pytest.mark.parametrize(("bias", "shift"), [(-1.2, 1.5), (0.2, 0)])
def test_balancing_takes_the_smallest_shift_with_the_best_f1(tmp_path, bias, shift):
    network = Mscfe(small_config(tmp_path).network).eval()
    for head in network.heads.heads:
        head.head[-1].weight.data.zero_()
        head.head[-1].bias.data.fill_(bias / 4)
    pictures, masks = torch.zeros(1, 64, 64, 3, dtype=torch.uint8), torch.full((1, 1, 64, 64), 255)
    assert balance(network, [(pictures, masks), (pictures, 0 * masks)]) == (shift, float(bias > 0), 1)
    assert network.maps(pictures)["heat"].logit().mean().item() == pytest.approx(bias + shift, abs=1e-4)


def test_balancing_needs_held_back_photos_and_moves_one_bias(tmp_path):
    torch.manual_seed(0)
    network = Mscfe(small_config(tmp_path).network)
    network.heads.heads[0].head[-1].bias.data.fill_(-2)
    save_checkpoint(tmp_path / "a.safetensors", network)
    photos = write_files(tmp_path / "photos", {f"{i}.png": encode(picture()) for i in range(2)})
    command = ["balance", tmp_path / "a.safetensors", photos, "--samples", 3, "--out", tmp_path / "model.safetensors"]
    assert "held back" in mscfe(*command, status=2)
    write_files(photos, {f"{i}.png": encode(picture(seed=i)) for i in range(30)})
    assert "moved by +" in mscfe(*command)
    moved = [name for name, value in weights(tmp_path).items() if not torch.equal(value, network.state_dict()[name])]
    assert moved == ["heads.heads.0.head.2.bias"]


@pytest.mark.parametrize("read", [load_checkpoint, read_header])
def test_foreign_and_future_files_are_refused(tmp_path, read):
    path = tmp_path / "model.safetensors"
    path.write_bytes(pickle.dumps({"weights": 1}))
    with pytest.raises(ModelError, match="cannot be read as a safetensors file"):
        read(path)
    write_tensors(path, {"a": torch.ones(1)}, {"mscfe": '{"format": 4}'})
    with pytest.raises(ModelError, match="needs a newer MSCFE"):
        read(path)
