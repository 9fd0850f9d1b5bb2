"""Greedy replies of a local chat model, arranged to cost little on a CPU. Needs torch and transformers."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

MAX_NEW_TOKENS = 96


class LocalModel:
    def __init__(self, name, dtype):
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.network = AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
        if dtype == "float32" and torch.backends.mkldnn.is_available():
            for layer in self.network.base_model.modules():
                if isinstance(layer, torch.nn.Linear):
                    _pack(layer)
        self.cache = DynamicCache()
        self.cached_tokens = []

    def reply(self, messages, opening, guesses, is_complete):
        """How the model continues a reply that starts with `opening`, until `is_complete(text)`.

        One pass over many tokens costs far less than a pass over each. So each pass also reads a guess at what
        comes next, and keeps as much of it as the model would have written. Guesses change the speed, not the reply.
        """
        chat = self.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        prompt, reply = self._encode(chat + opening), []
        guesses = [self._encode(each) for each in guesses]
        while True:
            guess = _continuation(reply, guesses)
            choices = self._next_tokens(prompt + reply + guess, len(guess) + 1)
            for token in choices[: _shared_length(guess, choices) + 1]:
                reply.append(token)
                text = self.tokenizer.decode(reply, skip_special_tokens=True)
                if token == self.tokenizer.eos_token_id or len(reply) == MAX_NEW_TOKENS or is_complete(text):
                    return text

    def _encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False)

    @torch.inference_mode()
    def _next_tokens(self, tokens, count):
        """The likeliest token after each of the last `count`. What the previous pass shares with this one is reused."""
        reused = _shared_length(self.cached_tokens, tokens[:-count])
        if reused < len(self.cached_tokens):
            self.cache.crop(reused - len(self.cached_tokens))
        self.cached_tokens = tokens
        output = self.network(torch.tensor([tokens[reused:]]), cache=self.cache, logits_to_keep=count)
        return output.logits[0].argmax(-1).tolist()


def _pack(layer):
    """Lay the weights out for oneDNN once. Torch would do it on every pass, at half the cost of a short one."""
    weight, layer.weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.data, 64), None
    layer.forward = lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs, weight, layer.bias, "none", [], "")


def _shared_length(first, second):
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def _continuation(reply, guesses):
    """What follows the longest stretch of a guess that the reply ends in. A short match earns only a short guess."""
    if not reply:
        return guesses[0]
    matches = (
        (_shared_length(reply[::-1], guess[:index][::-1]), guess[index:])
        for guess in guesses
        for index in range(len(guess))
    )
    length, rest = max(matches, key=lambda match: match[0])
    return rest[: 3 * length]
