"""What Numba's simulator needs to stand in for a GPU."""

import sys
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np


class Stream(nullcontext):
    ptr = 0

    def __init__(self, non_blocking=False):
        super().__init__()

    def record(self):
        pass

    def wait_event(self, event):
        pass

    def synchronize(self):
        pass


def mend_simulator(patch, modules):
    """Its threads race in two places where a GPU's cannot. `modules` hold the kernels."""
    from numba.cuda.simulator import kernel, kernelapi

    # It looks for a shared array and then makes one, so two threads can each get their own.
    # NaN stands for whatever a GPU's memory holds before it is written.
    def shared_array(self, shape, dtype):
        caller = sys._getframe(1)
        line = caller.f_code, caller.f_lineno
        return self._allocations.setdefault(line, np.full(shape, np.nan, dtype))

    # It fakes a module's `cuda` during each call of a device function, so the first thread to
    # return takes it from the others. Here it is faked for the whole launch.
    push_context = kernel._push_kernel_context

    @contextmanager
    def launching(fake):
        with push_context(fake), ExitStack() as swaps:
            for module in modules:
                function = SimpleNamespace(__globals__=vars(module))
                swaps.enter_context(kernelapi.swapped_cuda_module(function, fake))
            yield

    patch.setattr(kernelapi.FakeCUDAShared, "array", shared_array)
    patch.setattr(kernel, "_push_kernel_context", launching)


def simulated_cupy():
    """Like CuPy, it refuses to mix host and device arrays."""
    from numba.cuda.simulator.kernel import ArgHint

    def unwrap(value):
        if isinstance(value, list | tuple):
            return type(value)(map(unwrap, value))
        if isinstance(value, np.ndarray):
            raise TypeError("a host array met a device array")
        return value.value if isinstance(value, Array) else value

    def wrap(value):
        return Array(value) if isinstance(value, np.ndarray) else value

    def on_device(function):
        return lambda *args, **options: wrap(
            function(*unwrap(args), **{key: unwrap(value) for key, value in options.items()})
        )

    class Array(ArgHint, np.lib.mixins.NDArrayOperatorsMixin):
        __cuda_array_interface__ = None

        def to_device(self, retr, stream=0):
            return self.value

        def __array__(self, *args, **options):
            raise TypeError("a device array was copied to the host implicitly")

        def __array_ufunc__(self, ufunc, method, *args, **options):
            return on_device(getattr(ufunc, method))(*args, **options)

        def __array_function__(self, function, types, args, options):
            return on_device(function)(*args, **options)

        def __getattr__(self, name):
            if name.startswith("_"):
                raise AttributeError(name)
            found = getattr(self.value, name)
            return on_device(found) if callable(found) else found

        def __getitem__(self, index):
            return wrap(self.value[unwrap(tuple(index) if isinstance(index, tuple) else index)])

        def __setitem__(self, index, values):
            self.value[unwrap(tuple(index) if isinstance(index, tuple) else index)] = unwrap(values)

        def __len__(self):
            return len(self.value)

    def asarray(array, dtype=None, order=None):
        resident = isinstance(array, Array)
        source = array.value if resident else array
        return Array(np.array(source, dtype, order=order, copy=None if resident else True))

    def poisoned(shape, dtype):
        return Array(np.full(shape, np.nan if np.dtype(dtype).kind == "f" else 255, dtype))

    current = SimpleNamespace(device=0)
    runtime = SimpleNamespace(
        getDeviceCount=lambda: 2,
        getDevice=lambda: current.device,
        setDevice=lambda number: setattr(current, "device", number),
        deviceGetPCIBusId=lambda number: f"0000:0{number}:00.0",
    )
    return SimpleNamespace(
        ndarray=Array,
        asarray=asarray,
        asnumpy=lambda array: array.value.copy() if isinstance(array, Array) else array,
        zeros=on_device(np.zeros),
        empty=poisoned,
        empty_like=lambda array: poisoned(array.shape, array.dtype),
        cuda=SimpleNamespace(
            runtime=runtime,
            Stream=Stream,
            get_current_stream=Stream,
            Device=lambda: SimpleNamespace(compute_capability="90"),
        ),
    )
