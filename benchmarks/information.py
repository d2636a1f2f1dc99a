"""The estimates of mutual information and transfer entropy, on 100 draws of signals with known answers."""

import time

import numpy as np
from scipy.signal import lfilter
from xarray import Dataset

import evowalk


def record(outputs, **conditions):
    coords = {name: ("trial", values) for name, values in conditions.items()}
    return Dataset({"neuron_output": (("trial", "time", "neuron"), outputs)}, coords)


def information(signal, condition):
    data = record(signal[:, None, None], condition=condition)
    return evowalk.mutual_information(data, "condition", shuffles=1)["information"].item()


def informations(rng, episodes):
    kind, amount, noise = np.arange(episodes) % 2 == 0, *rng.normal(size=(2, episodes))
    return {
        "two kinds, unrelated (0)": information(noise, kind),
        "two kinds, two deviations apart (0.486)": information(2 * kind + noise, kind),
        "Gaussians, correlated by 0.9 (1.198)": information(0.9 * amount + 0.19**0.5 * noise, amount),
    }


def transfers(rng, episodes):
    a, noise = rng.normal(size=(2, episodes, 100))
    b = lfilter([1], [1, -0.5], lfilter([0, 1], [1], a) + noise)
    bits, smooth = transfer(np.stack([a, b], axis=-1)), rng.normal(size=(episodes, 700, 2))
    for _ in range(3):
        smooth = lfilter([0.02], [1, -0.98], smooth, axis=1)
    return {
        "transfer to a driven signal (0.5)": bits[0, 1],
        "transfer back (0)": bits[1, 0],
        "transfer between unrelated smooth signals (0)": transfer(smooth[:, 500:])[0, 1],
    }


def transfer(outputs):
    return evowalk.transfer_entropy(record(outputs))["transfer_entropy"].values


def main():
    rng = np.random.default_rng(0)
    for episodes in (24, 400):
        draws = [informations(rng, episodes) | transfers(rng, episodes) for _ in range(100)]
        for name in draws[0]:
            bits = [each[name] for each in draws]
            print(f"{episodes} episodes, {name}: {np.mean(bits):z.2f} ± {np.std(bits):.2f} bits")

    data = record(rng.normal(size=(400, 100, 5)), shape=["circle", "diamond"] * 200)
    for call, arguments in ((evowalk.mutual_information, ["shape"]), (evowalk.transfer_entropy, [])):
        start = time.perf_counter()
        call(data, *arguments)
        print(f"{call.__name__} of 5 neurons in 400 episodes: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
