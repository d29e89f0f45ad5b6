import array
import enum
import math
import random
import struct
from typing import Any

import numpy as np
import pytest
from support import received

import tagline


def nested(depth: int) -> list[Any]:
    value: list[Any] = []
    for _ in range(depth):
        value = [value]
    return value


def random_value(chance: random.Random, depth: int) -> object:
    size = chance.choice([0, 1, 15, 16, 33])
    match chance.randrange(8 if depth else 6):
        case 0:
            return chance.choice([None, True, False, math.inf, -0.0])
        case 1:
            return chance.getrandbits(chance.randint(1, 64))
        case 2:
            return -chance.getrandbits(chance.randint(1, 63))
        case 3:
            return chance.uniform(-1e9, 1e9)
        case 4:
            return "".join(chance.choices("a\0é€😀", k=size * size))
        case 5:
            return chance.randbytes(size * size)
        case 6:
            return [random_value(chance, depth - 1) for _ in range(size)]
        case _:
            return {random_value(chance, 0): random_value(chance, depth - 1) for _ in range(size)}


def test_plain_values_arrive_as_they_were_sent() -> None:
    chance = random.Random(1)
    values = [
        -(2**63),
        2**64 - 1,
        math.nan,
        {(1, (2,)): 3},
        nested(127),
        *(random_value(chance, 3) for _ in range(200)),
    ]
    assert repr(received(lambda source: source.send("out", values)).value) == repr(values)


def test_values_are_messagepack() -> None:
    message = received(lambda source: source.send("out", {"a": [1, -1, 0.5, None, True, b"z"]}))
    assert message.data == bytes.fromhex("81 a161 96 01 ff cb3fe0000000000000 c0 c3 c4017a")


def test_complex_numbers_and_arrays_of_them_arrive_as_complex_numbers() -> None:
    assert received(lambda source: source.send("out", 1 - 2j)).data == b"\xd8\x01" + struct.pack(">dd", 1, -2)
    sent = [complex(-0.0, math.inf), np.complex64(0.5j), np.array([[0.1 + 0.2j], [3]])]
    plain = [complex(-0.0, math.inf), 0.5j, [[0.1 + 0.2j], [3 + 0j]]]
    assert repr(received(lambda source: source.send("out", sent)).value) == repr(plain)


def test_tuples_arrays_and_numpy_scalars_arrive_as_plain_values() -> None:
    sent = [
        (1, 2),
        enum.IntEnum("Level", ["LOW"]).LOW,
        bytearray(b"a"),
        memoryview(b"abc")[::2],
        array.array("d", [1.5]),
        np.arange(6).reshape(2, 3).T,
        [np.float32(0.5), np.float64(1), np.uint8(7), np.True_],
    ]
    plain = [[1, 2], 1, b"a", b"ac", [1.5], [[0, 3], [1, 4], [2, 5]], [0.5, 1.0, 7, True]]
    assert repr(received(lambda source: source.send("out", sent)).value) == repr(plain)


@pytest.mark.parametrize(
    "sent",
    [
        np.arange(1 << 18, dtype="f8").reshape(512, 512),
        np.arange(6, dtype="i2").reshape(2, 3).T,
        np.array(2.5),
        np.zeros(0),
        np.ones(2, dtype=[("Out", "f4")]),
    ],
    ids=["large", "transposed", "scalar", "empty", "structured"],
)
def test_a_buffer_arrives_as_its_bytes_in_c_order_and_is_read_in_place(sent: np.ndarray) -> None:
    message = received(lambda source: source.send_bytes("out", sent))
    first, second = (np.frombuffer(message.data, sent.dtype).reshape(sent.shape) for _ in range(2))
    del message
    assert np.array_equal(first, sent)
    assert first.ctypes.data == second.ctypes.data
    assert not first.flags.writeable


def test_what_cannot_be_sent_is_refused_at_the_call() -> None:
    cycle: list[Any] = []
    cycle += [cycle, {"self": cycle}]
    shared = [bytes(1 << 30)] * 1000

    def attempt(source: tagline.Federate) -> None:
        for value, error, cause in [
            (cycle, tagline.PayloadError, "contains itself"),
            (nested(129), tagline.PayloadError, "nested over 128 deep"),
            (shared, tagline.PayloadError, "over the limit of 1 GiB"),
            (2**64, tagline.PayloadError, "an integer must be from"),
            ("\ud800", UnicodeEncodeError, "surrogates"),
            ([{1}], TypeError, "value of type set"),
            (np.datetime64(1, "ns"), TypeError, "value of type numpy.datetime64"),
            (source, TypeError, "value of type tagline.Federate"),
        ]:
            with pytest.raises(error, match=cause):
                source.send("out", value)
        for data, cause in [("text", "bytes-like"), (np.array([object()]), "addresses")]:
            with pytest.raises(TypeError, match=cause):
                source.send_bytes("out", data)
        source.send("out", "unharmed")

    assert received(attempt).value == "unharmed"


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (struct.pack("<i", 42), "not one MessagePack value"),
        (b"\x01\x91", "not one MessagePack value"),
        (b"", "not a plain MessagePack value"),
        (b"\xdd\xff\xff\xff\xff", "not a plain MessagePack value"),
        (b"\xd8\x02" + bytes(16), "extension type 2 is no complex number"),
        (b"\x81\x80\x00", "unhashable"),
        (b"\x91" * 100_000, "nested over 128 deep"),
    ],
    ids=lambda each: each[:8],
)
def test_raw_bytes_are_not_taken_for_a_value(raw: bytes, cause: str) -> None:
    message = received(lambda source: source.send_bytes("out", raw))
    with pytest.raises(tagline.PayloadError, match=f'"in".*{cause}'):
        _ = message.value
    assert message.data == raw
