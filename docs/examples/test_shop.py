"""A small suite that passes: set-up shared across processes, a time limit, a lock and a unittest class."""

import unittest

import paramixel as px


def open_shop(ctx: px.Context) -> None:
    ctx.store["prices"] = {"tea": 3, "cake": 5}
    ctx.store["sold"] = 0


def sells(item: str, price: int) -> px.Action:
    def sell(ctx: px.Context) -> None:
        assert ctx.lookup("prices")[item] == price
        ctx.get_ancestor("../..").store.compute("sold", lambda sold: sold + price)

    return px.Direct(f"sells_{item}", sell)


def count_the_till(ctx: px.Context) -> None:
    assert ctx.store["sold"] == 8


def prints_receipt() -> None:
    assert f"{8:.2f}" == "8.00"


@px.action_factory
def shop() -> px.Action:
    sales = px.Parallel("sales", [sells("tea", 3), sells("cake", 5)])
    receipt = px.Exclusive("printer", px.Timeout("in_time", prints_receipt, seconds=10), lock="printer")
    return px.Container("shop", [sales, receipt], before=open_shop, after=count_the_till)


class TestDiscount(unittest.TestCase):
    def test_a_tenth_off(self) -> None:
        self.assertEqual(round(100 * 0.9), 90)
