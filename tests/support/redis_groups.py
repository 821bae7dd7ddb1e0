"""Several Redis servers that work together: a cluster, and a replicated pair with a Sentinel."""

from contextlib import ExitStack

from redis.crc import key_slot

from tests.support.running import wait_until
from tests.support.servers import HOST, RedisServer, free_port

SLOTS = 16384


def slot_of(key):
    return key_slot(key.encode())


class Group(ExitStack):
    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def _add(self, server):
        """Start it, and give it a client as `admin`."""
        self.enter_context(server).admin = self.enter_context(server.client())
        return server


class Cluster(Group):
    """Three primaries, each with a third of the slots."""

    def __init__(self, folder, password=None):
        super().__init__()
        self._folder, self._password, self.nodes = folder, password, []

    def _start(self):
        buses = [free_port() for _ in range(3)]
        for n, bus in enumerate(buses):
            options = ["--cluster-enabled", "yes", "--cluster-port", bus]
            node = RedisServer(self._folder / f"node-{n}", password=self._password, options=options)
            self.nodes.append(self._add(node))
            self._tell(node, "ADDSLOTSRANGE", n * SLOTS // 3, (n + 1) * SLOTS // 3 - 1)
            self._tell(node, "SET-CONFIG-EPOCH", n + 1)
        for n, (node, bus) in enumerate(zip(self.nodes, buses, strict=True)):
            for earlier in self.nodes[:n]:
                self._tell(earlier, "MEET", HOST, node.port, bus)
        wait_until(lambda: all("state:ok" in self._tell(it, "INFO") for it in self.nodes))

    def _tell(self, node, *words):
        return node.admin.execute_command("CLUSTER", *words)

    def keys(self, node, slot):
        return self._tell(node, "GETKEYSINSLOT", slot, 1000)

    def begin_move(self, slot, source, target):
        self._tell(target, "SETSLOT", slot, "IMPORTING", self._tell(source, "MYID"))
        self._tell(source, "SETSLOT", slot, "MIGRATING", self._tell(target, "MYID"))

    def move_keys(self, keys, source, target):
        source.admin.migrate(HOST, target.port, keys, 0, 5000, auth=self._password)

    def end_move(self, slot, source, target):
        while keys := self.keys(source, slot):
            self.move_keys(keys, source, target)
        for node in (target, source):
            self._tell(node, "SETSLOT", slot, "NODE", self._tell(target, "MYID"))


class Sentinel(RedisServer):
    def __init__(self, folder, primary, password):
        self.program = primary.program
        super().__init__(folder, password=password)
        lines = [
            f"sentinel monitor primary {HOST} {primary.port} 1",
            "sentinel down-after-milliseconds primary 2000",
            "sentinel failover-timeout primary 5000",
            f"sentinel auth-pass primary {primary.password}",
            *([f"requirepass {password}"] if password else []),
        ]
        (self.folder / "sentinel.conf").write_text("\n".join(lines) + "\n")

    def _arguments(self):
        return ["sentinel.conf", "--sentinel", "--bind", HOST, "--port", self.port]


class Replicated(Group):
    """A primary, its replica and one Sentinel."""

    password = "of-the-primary"

    def __init__(self, folder, kind=RedisServer, *, sentinel_password=None):
        super().__init__()
        self._folder, self._kind, self._sentinel_password = folder, kind, sentinel_password

    @property
    def url(self):
        return f"redis+sentinel://:{self.password}@{HOST}:{self.sentinel.port}/primary"

    def _start(self):
        self.primary, self.replica = (
            self._kind(self._folder / name, password=self.password) for name in ("one", "two")
        )
        self.primary.options = self._options()
        self._add(self.primary)
        self.replica.options = self._options("--replicaof", HOST, self.primary.port)
        self._add(self.replica)
        wait_until(self._is_in_step)
        self.sentinel = self._add(
            Sentinel(self._folder / "sentinel", self.primary, self._sentinel_password)
        )
        wait_until(self.is_ready)

    def _options(self, *more):
        return ["--masterauth", self.password, "--repl-diskless-sync-delay", 0, *more]

    def _is_in_step(self):
        return self.replica.admin.info("replication").get("master_link_status") == "up"

    def is_ready(self):
        """For a failover."""
        known = self.sentinel.admin.sentinel_slaves("primary")
        return self._is_in_step() and any(
            (it["port"], it["flags"], it["master-link-status"])
            == (self.replica.port, "slave", "ok")
            for it in known
        )

    def stop_replicating(self):
        """The replica gets what has been written so far, and nothing after."""
        self.primary.admin.set("a-mark", "")
        assert self.primary.admin.wait(1, 10_000) == 1
        self.replica.admin.config_set("masterauth", "wrong")
        self.primary.admin.client_kill_filter(_type="slave")

    def has_failed_over(self):
        _, port = self.sentinel.admin.execute_command(
            "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "primary"
        )
        return int(port) == self.replica.port

    def rejoin(self):
        """After a failover, start the old primary as the new one's replica."""
        self.primary, self.replica = self.replica, self.primary
        self.primary.admin.config_set("masterauth", self.password)
        self.replica.options = self._options("--replicaof", HOST, self.primary.port)
        self.replica.start()
