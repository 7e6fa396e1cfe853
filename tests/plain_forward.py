"""The reference for every fast path: one plain forward pass for each label."""

import torch


@torch.inference_mode()
def plain(model, tokenizer, request):
    prompt = tokenizer.encode(request.prompt)
    wholes = [tokenizer.encode(request.prompt + label + request.terminator) for label in request.labels]
    start = max(n for n in range(len(prompt) + 1) if all(whole[:n] == prompt[:n] for whole in wholes))
    scores = []
    for whole in wholes:
        logits = model(torch.tensor([whole]), use_cache=False).logits[0, start - 1 : -1]
        scores.append(logits.log_softmax(-1)[range(len(whole) - start), whole[start:]].sum().item())
    return scores
