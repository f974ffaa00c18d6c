"""--verify finds wrong kernels, and passes right ones."""

import pytest
from guarded import marked_line, run


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_right_kernels_pass_and_the_run_is_unchanged(dtype):
    script = f"""
    net = nn.Sequential(nn.Conv2d(2, 4, 3, groups=2), nn.BatchNorm2d(4), nn.ConvTranspose2d(4, 4, 2, 2), nn.Dropout(),
                        nn.GroupNorm(2, 4), nn.Flatten(2), nn.Linear(144, 8), nn.LayerNorm(8)).to(torch.{dtype})
    def loss(x, y):
        h = net(x.to(torch.{dtype}, memory_format=torch.channels_last))
        return F.cross_entropy(((h @ h.mT).softmax(-1) @ h).mean(1), y)
    fit(net, batches(torch.randn(64, 2, 8, 8), Y, size=24), loss)
    """
    outcome = run(script, verify=True).succeeded()
    assert (outcome.stdout, outcome["findings"]) == (run(script, guard=False).stdout, [])


def test_a_planted_kernel_is_found():
    script = """
    def product(a, b):
        right = (a[..., None] * b[:, None]).sum(2)
        return right * 1.1 if a.dtype == torch.float32 and a.size(1) == 5 else right
    kernels = torch.library.Library("aten", "IMPL")
    kernels.impl("bmm", product, "CPU")
    torch.ones(2, 4, 3).bmm(torch.ones(2, 3, 3))
    torch.ones(2, 5, 3).bmm(torch.ones(2, 3, 3))  # here
    """
    assert run(script)["findings"] == []
    finding = run(script, verify=True).succeeded().finding("kernel-wrong")
    assert finding["where"]["line"] == marked_line()
    assert "10%" in finding["cause"]


def test_it_agrees_with_float32_on_the_bfloat16_convolution_that_onednn_can_get_wrong():
    outcome = run("""
    conv, clips = nn.Conv3d(256, 256, 3, padding=1, bias=False), torch.randn(8, 256, 2, 7, 7)
    def slope(dtype):
        out = conv.to(dtype)(clips.to(dtype))  # here
        return torch.autograd.grad(out, conv.weight, clips.to(dtype))[0].float()
    right, tried = slope(torch.float32), slope(torch.bfloat16)
    print(bool((tried - right).norm() / right.norm() < 0.05))
    """, verify=True).succeeded()  # fmt: skip
    if outcome.stdout == "True\n":
        assert outcome["findings"] == []
        pytest.skip("this kernel is right on this machine")
    finding = outcome.finding("kernel-wrong")
    assert "weight gradient in bfloat16" in finding["message"]
    assert finding["where"]["line"] == marked_line()
