import pytest

from gpuvet.gpus.reading import MigDevice
from tests.agent import machines as m
from tests.agent.machines import H100, gpu
from tests.planner.world import World, resolved


def test_one_canary_runs_on_a_node_at_a_time():
    world = World(presets=[resolved("a"), resolved("b")]).step().step()
    assert [launch.name for launch in world.launched] == ["a"]
    assert [launch.name for launch in world.finish("pass").step().launched] == ["a", "b"]


@pytest.mark.parametrize(
    ("node", "says"),
    [
        ({"cordoned": True}, "cordoned"),
        ({"ready": False}, "not Ready"),
        ({"devices": frozenset()}, "device plugin"),
        ({"labels": {"nvidia.com/gpu.sharing-strategy": "time-slicing"}}, "testSharedGpus"),
    ],
)
def test_no_canary_starts_where_it_should_not(node, says):
    world = World(**node).step()
    assert (world.label(), world.launched) == ("pending", [])
    assert says in world.entry().reason


def test_shared_gpus_are_tested_on_request():
    world = World(presets=[resolved(testSharedGpus=True)], labels={"nvidia.com/gpu.sharing-strategy": "mps"})
    assert world.step().launched


def test_waiting_for_a_gpu_never_times_out_and_holds_no_slot():
    world = World().step().set_pod(node=None, unschedulable="Insufficient nvidia.com/gpu").step(10**7)
    assert (world.label(), world.plan.holds_slot, len(world.launched)) == ("pending", False, 1)
    assert "waiting for a free GPU" in world.entry().reason


def test_a_waiting_canary_gives_way_to_one_that_needs_fewer_gpus():
    world = (
        World([m.L4] * 4, [resolved("big", gpus=4)])
        .step()
        .set_pod(node=None, unschedulable="1 Insufficient nvidia.com/gpu")
    )
    world.presets.append(resolved("small"))
    assert [job.preset for job in world.step().jobs] == ["small"]


def test_being_preempted_is_not_an_attempt():
    world = World().step().finish("error", disrupted=True).step(3600)
    assert (world.label(), world.entry().errors, len(world.launched)) == ("pending", None, 2)


def test_a_preempted_pod_that_is_already_deleted_is_not_an_attempt_either():
    world = World().step().set_pod().step(3600)
    world.jobs[world.job] = []
    assert (world.step().label(), world.entry().errors, len(world.launched)) == ("pending", None, 2)


def test_a_result_for_an_edited_preset_is_dropped():
    world = World().step().finish("pass")
    world.presets = [resolved(args=["-O3"])]
    assert (world.step().label(), len(world.launched), len(world.jobs)) == ("pending", 2, 1)


def test_a_result_from_another_image_than_the_pinned_one_is_dropped():
    world = World().step().finish("pass", image_digest="vllm@sha256:old")
    world.presets = [resolved(digest="vllm@sha256:new")]
    assert world.step().label() == "pending"
    assert world.launched[-1].binding.image_digest == "vllm@sha256:new"


def test_a_job_that_the_controller_did_not_make_is_not_believed():
    world = World().step()
    forged = world.add_job("chat")
    assert world.finish("pass", forged).step().label() == "pending"
    assert forged not in world.jobs


@pytest.mark.parametrize(
    ("pod", "cause"),
    [
        ({"message": '{"verdict":"pass","rea'}, "NoReport"),
        ({"message": "", "reason": "OOMKilled", "exit_code": 137}, "OutOfMemory"),
        ({"message": "", "reason": "DeadlineExceeded"}, "Timeout"),
        ({"reason": "Evicted", "disrupted": True}, "Evicted"),
        ({"exit_code": 137}, "NoReport"),
        ({"node": "n2"}, "WrongNode"),
    ],
)
def test_a_run_without_a_sound_report_is_an_error(pod, cause):
    world = World().run("pass", **pod)
    assert (world.label(), world.entry().cause) == ("error", cause)


def test_an_image_that_never_pulls_is_an_error_after_a_while():
    world = World().step().set_pod(reason="ImagePullBackOff", message="no such tag")
    assert world.step(299).label() == "pending"
    assert (world.step(1).label(), world.entry().cause, world.jobs) == ("error", "ImagePull", {})


def test_a_job_that_gets_no_pod_is_an_error_after_a_while():
    assert World().step().step(300).entry().cause == "NoPod"


def test_a_deleted_job_is_made_again():
    world = World().step()
    world.jobs.clear()
    assert (world.step().label(), len(world.launched)) == ("pending", 2)


def test_a_pod_that_can_never_be_scheduled_does_not_block_the_next_preset():
    world = World(presets=[resolved("a"), resolved("b")]).step()
    world.set_pod(node=None, unschedulable='persistentvolumeclaim "typo" not found').step(300)
    assert (world.label("a"), world.job.preset) == ("error", "b")
    assert '"typo" not found' in world.entry("a").reason


def test_a_pod_whose_volumes_never_mount_gives_up_its_gpu():
    world = World().step().set_pod(mounting=True).step(1200)
    assert (world.entry().cause, world.jobs) == ("ContainerConfig", {})


def test_cordoning_withdraws_a_canary_that_has_not_started():
    world = World().step().set_pod(node=None, unschedulable="unschedulable").set_node(cordoned=True)
    assert (world.step().label(), world.jobs) == ("pending", {})


def test_the_resources_of_a_full_node_take_turns():
    names = [f"example.com/slice-{letter}" for letter in "abc"]
    presets = [resolved(name[-1], resourceName=name) for name in names]
    world = World(presets=presets, devices=frozenset(names)).step()
    for _ in range(3):
        waiting = f"1 Insufficient example.com/slice-{world.job.preset}"
        world.set_pod(node=None, unschedulable=waiting).step(299).step(1)
    assert [launch.name for launch in world.launched] == ["a", "b", "c", "a"]


def test_cordoning_ends_a_running_canary_and_that_is_no_attempt():
    world = World().step().set_pod().set_node(cordoned=True).step()
    assert (world.label(), world.jobs, world.entry().last_error) == ("pending", {}, None)
    assert world.set_node(cordoned=False).step().job


def test_a_canary_that_ended_before_the_cordon_still_counts():
    assert World().step().finish("pass").set_node(cordoned=True).step().label() == "eligible"


@pytest.mark.parametrize(
    ("slices", "resource", "offered", "is_shared"),
    [
        (0, "nvidia.com/gpu", 1, False),
        (0, "nvidia.com/gpu", 4, True),
        (7, "nvidia.com/gpu", 7, False),
        (7, "nvidia.com/gpu", 14, True),
        (7, "nvidia.com/mig-1g.10gb", 7, False),
        (7, "nvidia.com/mig-1g.10gb", 14, True),
    ],
)
def test_time_slicing_shows_in_the_counts_alone(slices, resource, offered, is_shared):
    devices = (MigDevice(profile="1g.10gb", memory_mib=9984),) * slices
    card = gpu(H100, mig_enabled=bool(slices), mig_devices=devices)
    offers = {"devices": frozenset({resource}), "allocatable": {resource: offered}}
    world = World([card], [resolved(resourceName=resource)], **offers).step()
    assert ("testSharedGpus" in world.entry().reason, bool(world.launched)) == (is_shared, not is_shared)
