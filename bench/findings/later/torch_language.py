"""A model from `transformers`, in a file of its own because the import takes seconds."""

import torch
from transformers import BertConfig, BertModel


# case: embedded_passages
# cause: none
def embedded_passages(cured: bool) -> None:
    config = BertConfig(
        hidden_size=1024, num_hidden_layers=12, num_attention_heads=16, intermediate_size=4096
    )
    with torch.device("cuda"):
        model = BertModel(config).to(torch.bfloat16).eval()
    passages = torch.randint(config.vocab_size, (22, 128, 512)).pin_memory()
    index = []
    with torch.inference_mode():
        for passage_batch in passages:
            hidden = model(input_ids=passage_batch.cuda(non_blocking=True)).last_hidden_state
            index.append(hidden.mean(1).cpu())
