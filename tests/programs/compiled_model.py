"""A model under torch.compile gives what it gives without, forward and backward, at two sizes."""

import torch
import triton
import triton.language as tl


@triton.jit
def triple(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, tl.load(x + i, i < n) * 3, i < n)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.linear = torch.nn.Embedding(10, 64), torch.nn.Linear(64, 128)
        self.norm = torch.nn.LayerNorm(128)

    def forward(self, tokens):
        x = self.embedding(tokens)
        assert x.is_cuda
        slope = torch.arange(128, device=x.device) * torch.tensor([0.01, 0.02] * 64, device="cuda")
        tripled = torch.empty_like(slope)
        triple[(1,)](slope, tripled, 128, 128)
        x = torch.nn.functional.gelu(self.norm(self.linear(x))) + tripled
        print("rows:", len(x.tolist()))  # which breaks the graph
        return torch.softmax(x, -1)


def results(model, tokens):
    out = model(tokens)
    return out, torch.autograd.grad(out.square().sum(), list(model.parameters()))


torch.manual_seed(0)
model = Model().cuda()
compiled = torch.compile(model)
for rows in (16, 24):
    tokens = torch.randint(10, (rows,), device="cuda")
    torch.testing.assert_close(results(compiled, tokens), results(model, tokens))

with torch.autocast("cuda"):
    assert (
        torch.compile(lambda x: (x @ x).softmax(-1))(torch.ones(8, 8, device="cuda")).dtype == torch.float32
    )
