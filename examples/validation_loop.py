"""Trains a small PyTorch depth model on synthetic data, and validates it after each epoch."""

import torch

import endoeval


def make_dataset(frame_count: int) -> torch.utils.data.TensorDataset:
    """Returns images and their depths in mm. As in an endoscope, near tissue is brighter."""
    coarse_depths = 30 + 90 * torch.rand(frame_count, 1, 4, 5)
    depths = torch.nn.functional.interpolate(coarse_depths, (64, 80), mode="bilinear")
    images = 30 / depths * torch.tensor([1.0, 0.5, 0.4]).view(3, 1, 1)
    return torch.utils.data.TensorDataset(images, depths)


def main() -> None:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    training_loader = torch.utils.data.DataLoader(make_dataset(128), batch_size=4)
    validation_loader = torch.utils.data.DataLoader(make_dataset(16), batch_size=8, num_workers=2)
    model = torch.nn.Conv2d(3, 1, 1).to(device)
    for parameter in model.parameters():
        torch.nn.init.constant_(parameter, 0.5)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    evaluator = endoeval.Evaluator("scared-depth", kind="inverse-depth")
    for epoch in range(3):
        for images, depths in training_loader:
            optimizer.zero_grad()
            loss = (model(images.to(device)) - 30 / depths.to(device)).abs().mean()
            loss.backward()
            optimizer.step()

        evaluator.reset_state()
        with torch.no_grad():
            for images, depths in validation_loader:
                evaluator.add_batch(model(images.to(device)), depths.to(device))
        print(f"epoch {epoch}: abs_rel {evaluator.compute_result().metrics['abs_rel']:.4f}")


if __name__ == "__main__":
    main()
