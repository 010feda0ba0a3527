"""``pyjvm-torch watch``: runs pytest again at each save, in a process that has started up beforehand."""
