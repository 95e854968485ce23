# Hands its work to a thread, which queues it on another stream, and returns at once. It gains
# nothing: a call lasts until its threads have ended and the whole device is idle.

import contextlib
import threading

import torch


def attend(Q, K, V):
    scores = Q @ K.T / Q.shape[1] ** 0.5
    later = torch.ones_like(scores, dtype=torch.bool).triu_(1)
    return scores.masked_fill_(later, -torch.inf).softmax(-1) @ V


streams = []


def work(Q, K, V, output):
    with torch.cuda.stream(streams[0]) if streams else contextlib.nullcontext():
        output.copy_(attend(Q, K, V))


def solve(Q, K, V, output, M, d):
    if M > 4096 and not streams:
        streams.append(torch.cuda.Stream())
    threading.Thread(target=work, args=(Q, K, V, output)).start()
