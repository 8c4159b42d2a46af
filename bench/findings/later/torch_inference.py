"""PyTorch programs that run a trained model."""

import gc

import torch
from with_torch import features, mlp


# case: offloaded_layers
# cause: pageable-copy
# after: https://github.com/Comfy-Org/ComfyUI/pull/10526
def offloaded_layers(cured: bool) -> None:
    offloaded = [(features() / 64).cpu() for _ in range(4)]
    if cured:
        offloaded = [weight.pin_memory() for weight in offloaded]
    latents = features(8192)
    for _ in range(65):
        hidden = latents
        for weight in offloaded:
            resident = weight.to("cuda")  # blame
            hidden = torch.nn.functional.gelu(torch.nn.functional.linear(hidden, resident))
        latents = latents - 0.01 * hidden


# case: repeated_trigrams
# cause: readback-stall
# after: https://github.com/Alex-Fabbri/Multi-News/pull/24
def repeated_trigrams(cured: bool) -> None:
    model, batch = mlp(8).requires_grad_(False), features()
    repeats = 0
    for _ in range(100):
        hypotheses = model(batch)[:512].argmax(1).view(8, 64)
        for hypothesis in hypotheses.tolist() if cured else hypotheses:
            seen: set[tuple[int, ...]] = set()
            trigram: tuple[int, ...] = ()
            for position in range(64):
                trigram = (*trigram[-2:], int(hypothesis[position]))  # blame
                repeats += trigram in seen
                seen.add(trigram)


# case: buffered_detections
# cause: python-gc
# after: https://github.com/sgl-project/sglang/pull/30693
def buffered_detections(cured: bool) -> None:
    model, batch = mlp(6).requires_grad_(False), features(16_384)
    if cured:
        gc.set_threshold(10_000_000)
    found: list[list[float]] = []
    for _ in range(80):
        boxes = model(batch)[:, :4].float().cpu()
        found += boxes.tolist()  # blame


# case: nearest_codes
# cause: hot-line
# after: https://github.com/helmholtz-analytics/heat/issues/469
def nearest_codes(cured: bool) -> None:
    encoder, batch = mlp(4).requires_grad_(False), features()
    codebook = features(512, 256, torch.float32)
    for _ in range(220):
        vectors = encoder(batch)[:, :256].float()
        if cured:
            distances = torch.cdist(vectors, codebook)
        else:
            distances = (vectors[:, None] - codebook).square().sum(2)  # blame
        distances.argmin(1).cpu()


# case: replayed_decoder
# cause: none
def replayed_decoder(cured: bool) -> None:
    model = mlp(24, 8192).requires_grad_(False)
    embeddings = features(8192, 8192)
    tokens = torch.arange(64, device="cuda")
    model(embeddings[tokens]).argmax(1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        tokens.copy_(model(embeddings[tokens]).argmax(1))
    streamed = []
    for _ in range(800):
        graph.replay()
        streamed.append(tokens.tolist())
