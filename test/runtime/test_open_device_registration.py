"""What PyTorch expects of any PrivateUse1 backend, in the style of its own tests."""

import copy
import io
import pickle
import tempfile
import threading
import time
import unittest

import numpy as np
import pytest
import torch
from torch.testing._internal.common_utils import TestCase, run_tests

import npu_backend

two_devices = unittest.skipIf(torch.npu.device_count() < 2, "needs two devices")
NPU0, NPU1 = torch.device("npu:0"), torch.device("npu:1")


def round_trip(value, **options):
    buffer = io.BytesIO()
    torch.save(value, buffer, _use_new_zipfile_serialization=options.pop("zip", True))
    buffer.seek(0)
    return torch.load(buffer, **options)


class TestRegistration(TestCase):
    def test_name(self):
        self.assertEqual(torch._C._get_privateuse1_backend_name(), "npu")
        self.assertEqual(torch.accelerator.current_accelerator(), torch.device("npu"))
        self.assertIs(torch.get_device_module("npu"), torch.npu)

    def test_cannot_register_twice(self):
        with self.assertRaisesRegex(RuntimeError, "already been set"):
            torch.utils.rename_privateuse1_backend("other")
        with self.assertRaisesRegex(RuntimeError, "already been registered"):
            torch._register_device_module("npu", torch.npu)
        with self.assertRaisesRegex(RuntimeError, "already been registered"):
            torch.utils.generate_methods_for_privateuse1_backend()

    def test_submodules_are_loaded_once(self):
        import torch.npu.random as by_import

        self.assertIs(by_import, torch.npu.random)

    def test_generated_methods(self):
        x = torch.arange(4.0)
        self.assertFalse(x.is_npu)
        self.assertTrue(x.npu().is_npu)
        self.assertEqual(x.npu().cpu(), x)
        self.assertTrue(torch.nn.Linear(2, 2).npu().weight.is_npu)
        self.assertTrue(x.untyped_storage().npu().is_npu)
        self.assertEqual(x.untyped_storage().npu().cpu().tolist(), x.untyped_storage().tolist())
        self.assertEqual(x.storage().npu().tolist(), [0, 1, 2, 3])
        packed = torch.nn.utils.rnn.pack_sequence([x, x[:2]]).npu()
        self.assertTrue(packed.is_npu)
        self.assertEqual(packed.data.tolist(), [0, 0, 1, 1, 2, 3])

    def test_legacy_type_names(self):
        self.assertExpectedInline(torch.ones(1).npu().type(), """torch.npu.FloatTensor""")
        self.assertEqual(torch.ones(1).type("torch.npu.HalfTensor").dtype, torch.half)

    def test_tied_weights_stay_tied(self):
        model = torch.nn.Sequential(torch.nn.Embedding(5, 3), torch.nn.Linear(3, 5))
        model[1].weight = model[0].weight
        expected = model[0].weight.detach().clone()
        for device in ("npu", "cpu"):
            model.to(device)
            self.assertIs(model[1].weight, model[0].weight)
            self.assertEqual(model[1].weight.device.type, device)
            self.assertEqual(model[1].weight.cpu(), expected)


class TestDevice(TestCase):
    def test_count_and_properties(self):
        self.assertEqual(torch.accelerator.device_count(), torch.npu.device_count())
        properties = torch.npu.get_device_properties(0)
        self.assertEqual(properties.name, torch.npu.get_device_name("npu:0"))
        self.assertEqual(properties.total_memory, torch.npu.mem_get_info()[1])
        self.assertEqual("simulated" in properties.name, npu_backend.runtime() == "sim")
        dtypes = torch.accelerator.get_device_capability()["supported_dtypes"]
        self.assertIn(torch.bfloat16, dtypes)
        self.assertNotIn(torch.float8_e5m2, dtypes)

    @two_devices
    def test_context_restores_the_device(self):
        with self.assertRaises(KeyError), torch.npu.device(1):
            self.assertEqual(torch.empty(1, device="npu").device, NPU1)
            with torch.npu.device(None), torch.accelerator.device_index(None):
                self.assertEqual(torch.accelerator.current_device_index(), 1)
            raise KeyError
        self.assertEqual(torch.npu.current_device(), 0)
        with torch.npu.device_of(torch.empty(1, device=NPU1)):
            self.assertEqual(torch.npu.current_device(), 1)

    @two_devices
    def test_the_device_is_per_thread(self):
        seen = []

        def work():
            torch.npu.set_device(1)
            seen.append(torch.ones(2, device="npu") + 1)

        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        self.assertEqual((seen[0].device, seen[0].tolist()), (NPU1, [2, 2]))
        self.assertEqual(torch.npu.current_device(), 0)

    def test_bad_index(self):
        bad = torch.npu.device_count()
        for use in (
            torch.npu.set_device,
            torch.npu.synchronize,
            torch.npu.get_device_name,
            torch.npu.Stream,
            torch.npu.get_rng_state,
            torch.npu.memory_allocated,
            torch.accelerator.set_device_index,
            lambda index: torch.empty(1, device=f"npu:{index}"),
            lambda index: torch.ones(1).npu(index),
            lambda index: torch.Generator(f"npu:{index}"),
        ):
            torch.npu.init()
            with self.assertRaisesRegex(RuntimeError, f"index {bad} is out of range"):
                use(bad)
        with self.assertRaisesRegex(RuntimeError, "index 256 is out of range"):
            torch.npu.set_device(256)
        with self.assertRaisesRegex(ValueError, "Expected an npu device"):
            torch.npu.set_device("cpu")
        self.assertEqual(torch.npu.current_device(), 0)


class TestStream(TestCase):
    def test_construction(self):
        stream = torch.npu.Stream("npu:0")
        self.assertEqual(stream.device, NPU0)
        identity = {"stream_id": stream.stream_id, "device_index": 0, "device_type": stream.device_type}
        self.assertTrue(torch.Stream(**identity) == stream == torch.npu.Stream(**identity))
        self.assertTrue(torch.Stream("npu") != stream != torch.npu.Stream(0))
        self.assertNotEqual(stream.npu_stream, torch.npu.default_stream().npu_stream)
        self.assertExpectedInline(repr(torch.npu.default_stream()), """<torch.npu.Stream device=npu:0 stream_id=0>""")

    def test_contexts_nest_and_restore(self):
        outer, inner = torch.npu.Stream(), torch.Stream("npu")
        with torch.npu.stream(outer), torch.npu.stream(None):
            with self.assertRaises(KeyError), inner:
                self.assertTrue(torch.npu.current_stream() == inner)
                raise KeyError
            self.assertTrue(torch.accelerator.current_stream() == outer)
        self.assertTrue(torch.npu.current_stream() == torch.npu.default_stream())

    @two_devices
    def test_each_device_has_a_current_stream(self):
        stream = torch.npu.Stream(1)
        with torch.npu.stream(stream):
            self.assertEqual(torch.npu.current_device(), 1)
            self.assertTrue(torch.npu.current_stream(1) == stream)
            self.assertTrue(torch.npu.current_stream(0) == torch.npu.default_stream(0))
        self.assertEqual(torch.npu.current_device(), 0)
        self.assertTrue(torch.npu.current_stream(1) == torch.npu.default_stream(1))

    @two_devices
    def test_waits_across_streams_and_devices(self):
        producer, consumer = torch.npu.Stream(0), torch.npu.Stream(1)
        with producer:
            x = torch.ones(64, device=NPU0) + 1
        torch.npu.current_stream(0).wait_stream(producer)
        consumer.wait_event(producer.record_event())
        with torch.npu.stream(consumer):
            y = x.to(NPU1) + 1
        consumer.synchronize()
        self.assertTrue(consumer.query())
        self.assertEqual(y.cpu(), torch.full((64,), 3.0))

    def test_bad_stream(self):
        with self.assertRaisesRegex(RuntimeError, "no npu stream with id 9999"):
            torch.npu.Stream(stream_id=9999, device_index=0, device_type=torch.npu.Stream().device_type).query()
        with self.assertRaisesRegex(RuntimeError, "expected an npu stream"):
            torch.npu.set_stream(torch.Stream("cpu"))


class TestEvent(TestCase):
    def test_before_the_first_record(self):
        event = torch.npu.Event()
        self.assertEqual((event.event_id, event.device.index), (0, None))
        self.assertIsInstance(event, torch.npu.Event)
        self.assertTrue(event.query())
        torch.accelerator.current_stream().wait_event(event)
        event.synchronize()
        event.wait()

    def test_ids_and_time(self):
        start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
        start.record()
        start.synchronize()
        time.sleep(0.01)
        end.record()
        end.synchronize()
        self.assertNotEqual(start.event_id, end.event_id)
        self.assertEqual(start.device, NPU0)
        self.assertGreaterEqual(start.elapsed_time(end), 9.9)

    def test_time_needs_the_flag(self):
        start, end = (torch.npu.current_stream().record_event() for _ in range(2))
        with self.assertRaisesRegex(ValueError, "enable_timing"):
            start.elapsed_time(end)

    @two_devices
    def test_stays_on_its_device(self):
        event = torch.npu.current_stream(0).record_event()
        with self.assertRaisesRegex(RuntimeError, "cannot be recorded on a stream of npu:1"):
            event.record(torch.npu.current_stream(1))


class TestMemory(TestCase):
    def test_layouts(self):
        x = torch.empty(2, 3, 4, 5, device="npu", dtype=torch.half, memory_format=torch.channels_last)
        self.assertEqual((x.stride(), x.untyped_storage().nbytes()), ((60, 1, 15, 3), 240))
        self.assertEqual(torch.empty_strided((2, 3), (1, 4), device="npu").untyped_storage().nbytes(), 40)
        self.assertEqual(torch.empty_like(x).stride(), x.stride())
        self.assertEqual(torch.empty(0, 3, device="npu").data_ptr(), 0)

    def test_overflowing_sizes(self):
        x = torch.ones(2, device="npu")
        for make in (
            lambda: torch.empty(2**62, 8, device="npu"),
            lambda: torch.empty_strided((2**40, 2), (2**40, 1), device="npu"),
            lambda: x.resize_(2**62, 8),
        ):
            with self.assertRaisesRegex(RuntimeError, "overflow"):
                make()
        with self.assertRaisesRegex(RuntimeError, "negative dimension"):
            x.resize_(-1)
        with self.assertRaises(torch.OutOfMemoryError):
            x.resize_(2**50)
        self.assertEqual(x.tolist(), [1, 1])

    def test_views_and_updates_keep_the_memory(self):
        x = torch.arange(6.0).npu()
        pointer = x.data_ptr()
        x.view(2, 3).t()[1].add_(10)
        x.unfold(0, 2, 2)[2].fill_(-1)
        torch.view_as_complex(x.view(3, 2))[0].zero_()
        self.assertEqual((x.data_ptr(), x.tolist()), (pointer, [0, 0, 2, 3, -1, -1]))
        self.assertTrue(x.is_set_to(x))
        self.assertFalse(x.is_set_to(x.clone()))

    def test_resize_keeps_the_contents(self):
        x = torch.arange(4.0).npu()
        self.assertEqual(x.resize_(100_000)[:4].tolist(), [0, 1, 2, 3])
        self.assertEqual(x.resize_(1, 2).tolist(), [[0, 1]])
        self.assertEqual(x.untyped_storage().resize_(8).nbytes(), 8)
        self.assertEqual(x.tolist(), [[0, 1]])

    def test_a_storage_that_is_too_small_is_an_error(self):
        x = torch.ones(4, device="npu")
        x.untyped_storage().resize_(0)
        for use in (x.cpu, lambda: x + 1):
            with self.assertRaisesRegex(RuntimeError, "storage"):
                use()

    def test_set(self):
        source, x = torch.arange(6.0).npu(), torch.empty(0, device="npu")
        self.assertEqual(x.set_(source.untyped_storage(), 1, (2, 2), (1, 3)).tolist(), [[1, 4], [2, 5]])
        self.assertEqual(x.set_(source.untyped_storage()).tolist(), [0, 1, 2, 3, 4, 5])
        self.assertEqual(x.set_(source[2:]).data_ptr(), source[2:].data_ptr())
        self.assertEqual((x.set_().shape, source.numel()), ((0,), 6))
        with self.assertRaisesRegex(RuntimeError, "different device"):
            x.set_(torch.ones(1).untyped_storage())

    # A storage needs to be told the device, and passes it on to the tensor's method.
    @pytest.mark.filterwarnings("ignore:The argument 'device' of Tensor")
    def test_pinning(self):
        x = torch.arange(2000.0)
        self.assertFalse(x.is_pinned())
        pinned = x.pin_memory()
        self.assertTrue(pinned.is_pinned() and pinned[5:].is_pinned() and torch.empty(3, pin_memory=True).is_pinned())
        self.assertEqual(pinned, x)
        self.assertTrue(x.untyped_storage().pin_memory("npu").is_pinned("npu"))
        self.assertTrue(x.storage().pin_memory("npu").is_pinned("npu"))
        self.assertTrue(pinned.untyped_storage()[64:128].is_pinned("npu"))

    def test_pinned_memory_is_cached(self):
        self.assertEqual(len({torch.empty(12345, pin_memory=True).data_ptr() for _ in range(5)}), 1)

    def test_data_loader_pins(self):
        data = torch.arange(40.0).view(20, 2)
        batches = list(torch.utils.data.DataLoader(data, batch_size=4, num_workers=2, pin_memory=True))
        self.assertTrue(all(batch.is_pinned() for batch in batches))
        self.assertEqual(torch.cat([batch.to("npu", non_blocking=True).cpu() for batch in batches]), data)


class TestSerialization(TestCase):
    @two_devices
    def test_devices_and_sharing_survive(self):
        x = torch.arange(6.0).to(NPU1)
        self.assertExpectedInline(torch.serialization.location_tag(x.untyped_storage()), """npu:1""")
        for zip_format in (True, False):
            whole, part = round_trip([x, x[3:]], zip=zip_format)
            part.add_(10)
            self.assertEqual((whole.device, whole.tolist()), (NPU1, [0, 1, 2, 13, 14, 15]))

    @two_devices
    def test_map_location(self):
        x = torch.arange(6.0).npu()
        for target, device in (("cpu", "cpu"), ("npu:1", NPU1), ({"npu:0": "npu:1"}, NPU1), ("npu", NPU0)):
            loaded = round_trip(x, map_location=target)
            self.assertEqual((loaded.device, loaded.tolist()), (torch.device(device), x.tolist()))
        self.assertEqual(round_trip(x.cpu(), map_location="npu:1").device, NPU1)
        with self.assertRaisesRegex(RuntimeError, "device_count"):
            round_trip(x, map_location="npu:99")

    def test_mmap_pickle_and_deepcopy(self):
        x = torch.randn(3, 4).npu().t()
        with tempfile.NamedTemporaryFile() as file:
            torch.save(x, file.name)
            mapped = torch.load(file.name, mmap=True)
        for other in (mapped, pickle.loads(pickle.dumps(x)), copy.deepcopy(x)):
            self.assertEqual((other.device, other.stride(), other.tolist()), (NPU0, x.stride(), x.tolist()))
            self.assertNotEqual(other.data_ptr(), x.data_ptr())

    def test_pickles_of_tensors_without_storage(self):
        class Old:
            def __reduce_ex__(self, protocol):
                arguments = (torch.ones(2), torch.float32, "npu:0", False)
                return torch._utils._rebuild_device_tensor_from_cpu_tensor, arguments

        loaded = round_trip(Old(), weights_only=True)
        self.assertEqual((loaded.device, loaded.tolist()), (NPU0, [1, 1]))

    def test_storage_methods(self):
        storage = torch.tensor([1, 2, 3], dtype=torch.uint8).npu().untyped_storage()
        storage[1] = 9
        self.assertEqual((storage[0], storage.clone().tolist()), (1, [1, 9, 3]))
        self.assertEqual(storage.fill_(7).tolist(), [7, 7, 7])
        with self.assertRaisesRegex(RuntimeError, "Invalid device"):
            torch.ones(1).untyped_storage().npu(torch.device("cpu"))


class TestGenerator(TestCase):
    def test_state_is_a_seed_and_an_offset(self):
        generator = torch.Generator("npu").manual_seed(2**63 + 5)
        generator.set_offset(8)
        self.assertEqual(generator.device, NPU0)
        self.assertEqual(generator.get_state().numpy().view(np.uint64).tolist(), [2**63 + 5, 8])
        twin = torch.Generator("npu").set_state(generator.get_state())
        self.assertEqual((twin.initial_seed(), twin.get_offset(), twin.clone_state().get_offset()), (2**63 + 5, 8, 8))
        with self.assertRaisesRegex(RuntimeError, "16 bytes"):
            generator.set_state(torch.get_rng_state())

    @two_devices
    def test_seeding(self):
        torch.manual_seed(7)
        self.assertEqual({generator.initial_seed() for generator in torch.npu.default_generators}, {7})
        with torch.npu.device(1):
            torch.npu.manual_seed(8)
        self.assertEqual([state[0].item() for state in torch.npu.get_rng_state_all()[:2]], [7, 8])
        self.assertEqual(torch.npu.initial_seed(), 7)

    def test_fork_rng(self):
        torch.npu.manual_seed(1)
        with torch.random.fork_rng(devices=[0], device_type="npu"):
            torch.npu.manual_seed(2)
        self.assertEqual(torch.npu.initial_seed(), 1)


class TestAutograd(TestCase):
    def test_gradients_reach_a_cpu_leaf_and_accumulate(self):
        leaf = torch.zeros(3, requires_grad=True)
        for expected in (2.0, 4.0):
            moved = leaf.to("npu")
            moved.retain_grad()
            (moved + moved + moved.detach()).backward(torch.ones(3, device="npu"))
            self.assertEqual(leaf.grad, torch.full((3,), expected))
            self.assertEqual(moved.grad.tolist(), [2, 2, 2])
        with torch.no_grad():
            self.assertFalse(leaf.to("npu").requires_grad)

    @two_devices
    def test_each_device_has_an_engine_thread(self):
        seen = {}

        def note(grad):
            seen[grad.device.index] = (threading.get_ident(), torch.npu.current_device())

        for index in (0, 1):
            x = torch.ones(2, device=f"npu:{index}", requires_grad=True)
            x.register_hook(note)
            (x + 1).backward(torch.ones_like(x))
        self.assertEqual([device for _, device in seen.values()], [0, 1])
        self.assertEqual(len({threading.get_ident(), *(thread for thread, _ in seen.values())}), 3)

    def test_functions_that_return_their_input(self):
        for body in (lambda x: x, lambda x: x.view_as(x)):

            class Double(torch.autograd.Function):
                @staticmethod
                def forward(ctx, x, body=body):
                    return body(x)

                @staticmethod
                def backward(ctx, grad):
                    return grad + grad

            x = torch.ones(2, device="npu", requires_grad=True)
            Double.apply(x).backward(torch.ones_like(x))
            self.assertEqual(x.grad.tolist(), [2, 2])


class TestTensors(TestCase):
    def test_item_and_fill(self):
        for value, dtype in ((1.5, torch.bfloat16), (True, torch.bool), (2**62 + 1, torch.int64), (1j, torch.cfloat)):
            self.assertEqual(torch.full((3,), value, dtype=dtype, device="npu")[2].item(), value)
        x = torch.zeros(1, device="npu")
        self.assertEqual(x.expand(3).fill_(torch.tensor(4).npu()).tolist(), [4, 4, 4])
        with self.assertRaisesRegex(RuntimeError, "overflow"):
            torch.empty(1, dtype=torch.int8, device="npu").fill_(300)

    def test_fake_and_meta_tensors(self):
        with torch._subclasses.FakeTensorMode():
            fake = torch.empty(2, 3, device="npu") + 1
        self.assertEqual((fake.device, fake.shape), (NPU0, (2, 3)))
        self.assertTrue(torch.ones(2).npu().to("meta").is_meta)

    def test_lazy_clone(self):
        x = torch.ones(3, device="npu")
        clone = x._lazy_clone()
        clone.add_(1)
        x.add_(5)
        self.assertEqual((x.tolist(), clone.tolist()), ([6, 6, 6], [2, 2, 2]))


if __name__ == "__main__":
    run_tests()
