// Trains a convolutional network on npu with no Python. It learns which quadrant of a noisy image is the bright one.
#include <torch/nn.h>
#include <torch/optim.h>

#include <cstdio>

namespace nn = torch::nn;

std::pair<torch::Tensor, torch::Tensor> make_batch(int64_t count, torch::Device device) {
  const torch::Tensor labels = torch::randint(4, {count}, torch::dtype(torch::kLong).device(device));
  const torch::Tensor quadrants = torch::one_hot(labels, 4).view({count, 1, 2, 2}).to(torch::kFloat);
  const torch::Tensor images = quadrants.repeat_interleave(6, 2).repeat_interleave(6, 3);
  return {images + torch::randn_like(images), labels};
}

int main() {
  const torch::Device npu("npu");
  at::manual_seed(0);

  nn::Sequential model(nn::Conv2d(1, 8, 3), nn::MaxPool2d(2), nn::ReLU(), nn::Flatten(), nn::Dropout(0.2),
                       nn::Linear(8 * 5 * 5, 4), nn::LogSoftmax(1));
  model->to(npu);
  torch::optim::SGD optimizer(model->parameters(), torch::optim::SGDOptions(0.05).momentum(0.5));

  for (int step = 0; step < 60; ++step) {
    const auto [images, labels] = make_batch(32, npu);
    optimizer.zero_grad();
    torch::nll_loss(model->forward(images), labels).backward();
    optimizer.step();
  }

  model->eval();
  const auto [images, labels] = make_batch(500, npu);
  const torch::Tensor correct = model->forward(images).argmax(1) == labels;
  std::printf("accuracy: %.1f%% on %s\n", 100 * correct.to(torch::kFloat).mean().item<double>(),
              correct.device().str().c_str());
}
