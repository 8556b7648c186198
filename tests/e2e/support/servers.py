"""Runs a real Pyroscope or Parca on loopback, with telemetry off, and queries it."""

import base64
import json
import os
import shutil
import subprocess
import time
import urllib.request
from datetime import datetime, timedelta, UTC
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pytest

from support import profiles
from support.driver import wait_until
from support.ports import free_ports

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))

# For each kind: the metric name, and whether it is a flow.
METRICS = {"cpu": ("process_cpu", True), "alloc": ("memory", True), "heap": ("memory", False),
           "peak": ("memory_peak", False), "killed": ("memory_killed", False),
           "wall": ("wall", True), "contention": ("mutex", True)}


def type_id(kind: str, sample_type: str) -> str:
    units = dict.fromkeys(("cpu", "wall", "delay"), "nanoseconds") | {"space": "bytes"}
    unit = units.get(sample_type.split("_")[-1], "count")
    period = {"cpu": "cpu:nanoseconds", "wall": "wall:nanoseconds",
              "contention": "contentions:count"}.get(kind, "space:bytes")
    return f"{METRICS[kind][0]}:{sample_type}:{unit}:{period}"


class Server:
    name: str

    def __init__(self, folder: Path) -> None:
        variable = self.name.upper() + "_BIN"
        binary = os.environ.get(variable) or shutil.which(self.name)
        if not binary:
            pytest.skip(f"{self.name} is not on PATH, and {variable} is not set")
        self._binary, self._folder = os.path.abspath(binary), folder
        self.port, *self._other_ports = free_ports(5)
        self.url = f"http://127.0.0.1:{self.port}"

    def _start(self, flags: list[str], ready_path: str) -> None:
        log = self._folder / f"{self.name}.log"
        with log.open("wb") as output:
            self._process = subprocess.Popen([self._binary, *flags], cwd=self._folder, env={},
                                             stdout=output, stderr=output)

        def is_ready() -> bool:
            assert self._process.poll() is None, log.read_text()
            try:
                return DIRECT.open(self.url + ready_path).status == 200
            except OSError:
                time.sleep(0.1)
                return False

        try:
            wait_until(is_ready)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _ask(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        with DIRECT.open(urllib.request.Request(self.url + path, data, headers)) as response:
            return json.load(response)

    def query(self, kind: str, sample_type: str, **labels: str) -> tuple[int, set[str]]:
        """The total and the function names, over the last hour's profiles with these labels."""
        selector = ",".join(f"{name}={json.dumps(value)}" for name, value in labels.items())
        now = datetime.now(UTC)
        return self._merge(kind, type_id(kind, sample_type), "{" + selector + "}",
                           now - timedelta(hours=1), now + timedelta(minutes=5))

    def _merge(self, kind: str, profile_type: str, selector: str, start: datetime,
               end: datetime) -> tuple[int, set[str]]:
        raise NotImplementedError


class Pyroscope(Server):
    name = "pyroscope"
    engine, write_path = "v2", "segment-writer"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        rpc_port, raft_port, gossip_port, admin_port = self._other_ports
        values = {
            "127.0.0.1": "server.http-listen-address server.grpc-listen-address "
                         "admin-server.http-listen-address memberlist.bind-addr "
                         "memberlist.advertise-addr distributor.ring.instance-addr "
                         "overrides-exporter.ring.instance-addr query-frontend.instance-addr "
                         "segment-writer.lifecycler.addr ingester.lifecycler.addr "
                         "compactor.ring.instance-addr query-scheduler.ring.instance-addr "
                         "store-gateway.sharding-ring.instance-addr",
            "inmemory": "ring.store distributor.ring.store overrides-exporter.ring.store "
                        "segment-writer.store compactor.ring.store "
                        "store-gateway.sharding-ring.store",
            "false": "usage-stats.enabled tracing.enabled symbolizer.enabled",
            "true": "self-profiling.disable-push",
            "0s": "segment-writer.min-ready-duration metastore.min-ready-duration "
                  "ingester.min-ready-duration",
            self.engine: "architecture.storage",
            self.write_path: "write-path",
            str(self.port): "server.http-listen-port",
            str(rpc_port): "server.grpc-listen-port",
            str(gossip_port): "memberlist.bind-port",
            str(admin_port): "admin-server.http-listen-port",
            f"127.0.0.1:{rpc_port}": "metastore.address query-backend.address",
            f"127.0.0.1:{raft_port}": "metastore.raft.bind-address metastore.raft.server-id "
                                      "metastore.raft.advertise-address",
        }
        # Only releases after 2.0 have an admin server.
        usage = subprocess.run([self._binary, "-help-all"], stdout=subprocess.PIPE,
                               stderr=subprocess.STDOUT, text=True, check=False).stdout
        self._start([f"-{flag}={value}" for value, flags in values.items() for flag in flags.split()
                     if not flag.startswith("admin-server.") or flag in usage], "/ready")

    def _merge(self, kind: str, profile_type: str, selector: str, start: datetime,
               end: datetime) -> tuple[int, set[str]]:
        graph = self._ask("/querier.v1.QuerierService/SelectMergeStacktraces", {
            "profileTypeID": profile_type, "labelSelector": selector,
            "start": int(start.timestamp() * 1000), "end": int(end.timestamp() * 1000),
        }).get("flamegraph", {})
        return int(graph.get("total", 0)), set(graph.get("names", []))

    def span_total(self, service: str, span_id: str) -> int:
        """The CPU time of one span, by the query that links a trace to its profile."""
        now_ms = int(time.time() * 1000)
        reply = self._ask("/querier.v1.QuerierService/SelectMergeSpanProfile", {
            "profileTypeID": type_id("cpu", "cpu"), "spanSelector": [span_id],
            "labelSelector": f"{{service_name={json.dumps(service)}}}",
            "start": now_ms - 3_600_000, "end": now_ms + 60_000,
        })
        return int(reply["flamegraph"].get("total", 0))


class PyroscopeV1(Pyroscope):
    """The storage engine of the 1.x releases."""
    engine, write_path = "v1", "ingester"


class Parca(Server):
    name = "parca"

    def __init__(self, folder: Path, scrape_address: str | None = None) -> None:
        """With an address, runs Parca's default scrape job on it, as the job "pulled"."""
        super().__init__(folder)
        config: dict[str, Any] = {
            "object_storage": {"bucket": {"type": "FILESYSTEM", "config": {"directory": "data"}}}}
        if scrape_address:
            config["scrape_configs"] = [{"job_name": "pulled", "scrape_interval": "2s",
                                         "static_configs": [{"targets": [scrape_address]}]}]
        (folder / "parca.yaml").write_text(json.dumps(config))
        self._start([f"--http-address=127.0.0.1:{self.port}", "--debuginfod-upstream-servers=",
                     "--profile-share-server=127.0.0.1:1", f"--debuginfo-cache-dir={folder}"],
                    "/api/profiles/types")

    def _merge(self, kind: str, profile_type: str, selector: str, start: datetime,
               end: datetime) -> tuple[int, set[str]]:
        is_flow = METRICS[kind][1]
        reply = self._ask("/api/profiles/query?" + urlencode({
            "mode": "MODE_MERGE", "report_type": "REPORT_TYPE_PPROF",
            "merge.query": profile_type + (":delta" if is_flow else "") + selector,
            "merge.start": start.isoformat(), "merge.end": end.isoformat(),
        }))
        profile = profiles.load(base64.b64decode(reply["pprof"]))
        names = {name for sample in profile.samples for name in sample.stack}
        return sum(sum(sample.values.values()) for sample in profile.samples), names

    def target_health(self) -> list[str]:
        """One entry for each path of the scrape job."""
        pools = self._ask("/api/targets").get("targets", {})
        return [target.get("health") for pool in pools.values() for target in pool["targets"]]
