"""mmengine's runner, which chooses the device by itself. Run it in an empty directory."""

import copy

import torch
from mmengine.model import BaseModel
from mmengine.runner import Runner


class Regression(BaseModel):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))

    def forward(self, x, y, mode):
        return {"loss": (self.layers(x) - y).square().mean()}


torch.manual_seed(0)
on_cpu, data = Regression(), torch.utils.data.TensorDataset(torch.randn(12, 4), torch.randn(12, 1))
loader, optimizer = torch.utils.data.DataLoader(data, 4), {"type": "SGD", "lr": 0.1}
settings = {"optim_wrapper": {"optimizer": optimizer}, "train_cfg": {"by_epoch": True, "max_epochs": 1}}
trained = Runner(copy.deepcopy(on_cpu), "work", loader, **settings).train()
assert trained.layers[0].weight.device.type == "npu"

by_hand = torch.optim.SGD(on_cpu.parameters(), lr=0.1)
for batch in loader:
    by_hand.zero_grad()
    on_cpu(*batch, "loss")["loss"].backward()
    by_hand.step()
loss = trained(*(x.npu() for x in data.tensors), "loss")["loss"]
torch.testing.assert_close(loss.cpu(), on_cpu(*data.tensors, "loss")["loss"])
