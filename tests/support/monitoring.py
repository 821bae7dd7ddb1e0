"""A real Prometheus and a real ClickHouse."""

import json
from pathlib import Path

import requests
from prometheus_client.parser import text_string_to_metric_families

from tests.support.servers import HOST, Server

MONITORING = Path(__file__).parents[2] / "deploy" / "monitoring"


def scraped(url):
    """Each sample's value, by its name and label values."""
    families = text_string_to_metric_families(requests.get(url, timeout=30).text)
    return {
        (sample.name.removeprefix("scrapix_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


class PrometheusServer(Server):
    """`targets` maps a job's name to a port."""

    program = "prometheus"
    health_path = "/-/ready"

    def __init__(self, folder, targets):
        super().__init__(folder)
        self._targets = targets

    def query(self, expression):
        reply = requests.get(f"{self.url}/api/v1/query", {"query": expression}, timeout=30).json()
        assert reply["status"] == "success", reply
        return [float(each["value"][1]) for each in reply["data"]["result"]]

    def _arguments(self):
        jobs = [
            {
                "job_name": name,
                "honor_labels": True,
                "static_configs": [{"targets": [f"{HOST}:{port}"]}],
            }
            for name, port in self._targets.items()
        ]
        config = {"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}
        (self.folder / "prometheus.yml").write_text(json.dumps(config))
        return [
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={HOST}:{self.port}",
        ]


class ClickHouseServer(Server):
    program = "clickhouse-server"
    health_path = "/ping"
    password = "a-password-for-tests"

    def _arguments(self):
        (self.folder / "users.xml").write_text(f"""<yandex>
            <profiles><default/></profiles> <quotas><default/></quotas>
            <users><default>
                <password>{self.password}</password> <networks><ip>{HOST}</ip></networks>
                <profile>default</profile> <quota>default</quota>
            </default></users>
        </yandex>""")
        (self.folder / "config.xml").write_text(f"""<yandex>
            <listen_host>{HOST}</listen_host> <http_port>{self.port}</http_port>
            <path>{self.folder}/data/</path> <users_config>users.xml</users_config>
            <mark_cache_size>100000000</mark_cache_size> <timezone>UTC</timezone>
            <logger><console>1</console><level>warning</level></logger>
        </yandex>""")
        return [f"--config-file={self.folder}/config.xml"]
