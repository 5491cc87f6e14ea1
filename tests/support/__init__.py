"""What the tests share: oracles, generated data and servers."""
