"""The shipped fleet, on a real one-node cluster."""

import json
import shutil
from pathlib import Path

from harness.results import ROOT
from machines import image, package, roots
from machines.machine import Machine, Skipped, Unexpected, expect

OWN, BASE = ROOT / "machines/kubernetes", ROOT / "integrations/kubernetes"
FROM_CONDA = ("kubernetes-server=1.34", "kubernetes-client=1.34", "etcd")
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubelet", "kubectl")
PAUSE = {"User": "65535:65535", "Entrypoint": ["/usr/bin/sleep", "infinity"]}
KEY = "made-up-key-of-the-model"
# Each script's own time limit ends its waits.
API = """
api() { path=$1; shift; curl --config /srv/cluster/curl "https://127.0.0.1:6443/$path" "$@"; }
pods=api/v1/namespaces/default/pods job=apis/batch/v1/namespaces/default/jobs/postern
"""


def _kubernetes() -> Path:
    def install(folder: Path) -> None:
        if not shutil.which("micromamba"):
            raise Skipped("Debian has no Kubernetes server; install micromamba, which takes it "
                          "from conda-forge")
        roots.run("micromamba", "create", "--quiet", "--yes", "--prefix", folder / "files",
                  "--override-channels", "--channel", "conda-forge", *FROM_CONDA)

    return roots.cached("kubernetes", FROM_CONDA, install) / "files/bin"


def _containerd() -> Path:
    """Pods get user namespaces from containerd 2, which Debian 13 lacks."""
    def unpack(folder: Path) -> None:
        # The root uses this machine's mirror, so it needs this machine's settings for its dates.
        (folder / "apt.conf").write_text(
            roots.run("apt-config", "dump", "Acquire::Check-Valid-Until", "Acquire::Check-Date"))
        roots.run(*roots.command(
            roots.root("testing"),
            ["env", "APT_CONFIG=/mnt/apt.conf", "sh", "-ec", "apt-get -qq update; cd /tmp; "
             "apt-get -qq download containerd; dpkg-deb --extract containerd_*.deb /mnt"],
            changes=folder / "changes", binds={"/mnt": folder}, network=True))
        shutil.rmtree(folder / "changes")

    return roots.cached("containerd", "testing", unpack) / "usr/bin"


def start_cluster(machine: Machine) -> None:
    kubernetes, shared = _kubernetes(), machine.share / "cluster"
    shutil.copytree(_containerd(), shared / "bin")
    for name in PROGRAMS:
        shutil.copy(kubernetes / name, shared / "bin")
    with image.layer(next(package.BUILD.glob("*.deb")), ["curl"]) as files:
        image.write(shared / "images.tar", files,
                    {image.NAME: image.SETTINGS, "localhost/pause:latest": PAUSE})
    # Without a cache the share is read a page at a time, which is 40 times slower.
    machine.root("""umount /share; mount -o cache=loose /share; cp -r /share/cluster /srv
        umount /share; mount /share""")
    machine.root(machine.put(OWN / "start-cluster"), seconds=3600)
    machine.root(machine.put(OWN / "start-stand-in"))


def start_fleet(machine: Machine) -> None:
    machine.user("""cd; mkdir volume fleet; cd fleet; git init -q; echo first >file; git add file
        git -c user.name=a -c user.email=a@a.test commit -qm First
        git bundle create -q ~/volume/repository.bundle HEAD
        XDG_STATE_HOME=~/fleet-key postern key --trust >~/fleet.trust.json""")
    overlay = machine.share / "overlay"
    shutil.copytree(OWN, overlay)
    shutil.copytree(BASE, overlay / "base")
    policy = (BASE / "policy.toml").read_text() + 'ca = ["/fleet/policy/model.crt"]\n'
    for name, text in {
            "policy.toml": policy, "model.crt": machine.root("cat /srv/cluster/model.crt").output,
            "model-key": KEY,
            "signer-key": machine.user("cat ~/fleet-key/postern/signer/key").output}.items():
        (overlay / name).write_text(text)
    roots.run(_kubernetes() / "kubectl", "kustomize", overlay, "--output", overlay / "all.yaml")
    machine.root("cd /srv/cluster; bin/kubectl --kubeconfig kubeconfig create --validate=false "
                 "--filename /share/overlay/all.yaml")


def expect_least_rights(machine: Machine) -> None:
    """Of the one pod that still runs, as the node sees it."""
    seen = machine.root("""cd /proc/$(pgrep --exact --oldest postern-task)
        grep -E '^(Uid|CapBnd|NoNewPrivs)' status; awk '$5 == "/" { print $6 }' mountinfo""").output
    _, uid, *_, bounding, _, no_new_privileges, mount = seen.split()
    expect(int(uid) > 65535 and int(uid) % 65536 == 1000 and int(bounding, 16) == 0
           and no_new_privileges == "1" and mount.startswith("ro,"), f"the pod has: {seen}")


def evict_last_task(machine: Machine) -> None:
    machine.root(API + """
        until grep -q /waiting /srv/cluster/requests &&
            api $job | jq -e '.status | .active == 1 and .succeeded + .failed == 3'; do
            api $job | jq -e '.status.failed < 2'
            sleep 10
        done >/dev/null""")
    expect_least_rights(machine)
    machine.root(API + """
        pod=$(api $pods | jq -r '.items[] | select(.status.phase == "Running").metadata.name')
        jq -n --arg name "$pod" '{apiVersion: "policy/v1", kind: "Eviction", metadata: {$name}}' |
            api "$pods/$pod/eviction" --json @-
        until api $job | jq -e '.status.succeeded + .status.failed == 4'; do sleep 5; done""")


def judge(machine: Machine) -> str:
    status = json.loads(machine.root(API + "api $job").output)["status"]
    expect((status.get("completedIndexes"), status.get("failedIndexes")) == ("0,2", "1,3"),
           f"the Job ended as {status}")
    requests = sorted(machine.root("cat /srv/cluster/requests").output.splitlines())
    expect(requests == [f"api.anthropic.com /{path} {KEY}" for path in ("first", "waiting")],
           f"the stand-in saw {requests}")
    for index, line in enumerate(["postern-placeholder-", "denied", "committed", "evicted"]):
        patch = machine.user(f"cat ~/volume/results/postern-{index}-*.patch").output
        expect(patch.rstrip().rpartition("\n")[2].startswith(f"+{line}"),
               f"task {index} left {patch}")
    machine.user(f"grep -rl -e {KEY} -e PRIVATE+KEY ~/volume", code=1)
    machine.user("tar -xOf ~/volume/results/postern-1-*.pstn events.jsonl | grep policy.deny | "
                 "grep denied.test")
    table = machine.user("""cd ~/fleet; postern verify ~/volume/results/*.pstn \
        --trust ~/fleet.trust.json --require-wall files --require-protections \
        --require-commit $(git rev-parse HEAD)""").output
    expect("4 of 4 bundles verified" in table, table)
    return table.splitlines()[-1]


def four_tasks_one_denied_one_evicted(machine: Machine) -> str:
    try:
        start_cluster(machine)
        start_fleet(machine)
        evict_last_task(machine)
        verified = judge(machine)
        node = json.loads(machine.root(API + "api api/v1/nodes/machine").output)["status"]
    except Unexpected as error:
        logs = machine.root("tail /var/log/pods/*/*/*; journalctl -n 10 -o cat -u cluster-kubelet",
                            code=None).output
        raise Unexpected(f"{error}\n{logs}") from error
    finally:
        machine.root("systemctl stop cluster.slice kubepods.slice; ip link delete node", code=None)
    return "Kubernetes {kubeletVersion}, {containerRuntimeVersion}: ".format(
        **node["nodeInfo"]) + verified


CHECKS = [four_tasks_one_denied_one_evicted]
