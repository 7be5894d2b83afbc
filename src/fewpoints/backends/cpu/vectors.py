"""Arithmetic on SIMD vectors, written through llvmlite, Numba's own code generator."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir

Value: TypeAlias = Any  # a value in the function being built

# ln 2 in two parts, the first so short that its product with any exponent is exact.
_LN2_HIGH, _LN2_LOW = 0.693359375, -2.1219444005469058e-4


class Vectors:
    """Emits each operation of `fewpoints.formula`, by its name there, for one vector type."""

    def __init__(self, builder: ir.IRBuilder, dtype: np.dtype[Any], lanes: int) -> None:
        self.builder = builder
        self.lanes = lanes
        self.single = dtype == np.float32
        self.scalar = ir.FloatType() if self.single else ir.DoubleType()
        self.type = ir.VectorType(self.scalar, lanes)
        self._format = np.finfo(dtype)
        self._bits = ir.VectorType(ir.IntType(self._format.bits), lanes)
        self._taylor = [1 / math.factorial(k) for k in range(7 if self.single else 14)]
        # Well short of the subnormal numbers, which some processors handle slowly.
        self._largest_exponent = 60 if self.single else 690

    def constant(self, value: float) -> Value:
        return self.type([self.scalar(value)] * self.lanes)

    def load(self, address: Value) -> Value:
        return self.builder.load(self.builder.bitcast(address, self.type.as_pointer()), align=1)

    def store(self, vector: Value, address: Value) -> None:
        self.builder.store(vector, self.builder.bitcast(address, self.type.as_pointer()), align=1)

    def broadcast(self, address: Value) -> Value:
        lane = ir.IntType(32)
        first = self.builder.insert_element(self.type(None), self.builder.load(address), lane(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(lane, self.lanes)(None))

    # "contract" lets a product and a sum fuse, and permits nothing else.
    def add(self, x: Value, y: Value) -> Value:
        return self.builder.fadd(x, y, flags=["contract"])

    def subtract(self, x: Value, y: Value) -> Value:
        return self.builder.fsub(x, y, flags=["contract"])

    def multiply(self, x: Value, y: Value) -> Value:
        return self.builder.fmul(x, y, flags=["contract"])

    def divide(self, x: Value, y: Value) -> Value:
        return self.builder.fdiv(x, y)

    def minimum(self, x: Value, y: Value) -> Value:
        return self.builder.select(self.builder.fcmp_ordered("<", x, y), x, y)

    def maximum(self, x: Value, y: Value) -> Value:
        return self.builder.select(self.builder.fcmp_ordered(">", x, y), x, y)

    def abs(self, x: Value) -> Value:
        return self._intrinsic("fabs", x)

    def sqrt(self, x: Value) -> Value:
        return self._intrinsic("sqrt", x)

    def exp(self, x: Value) -> Value:
        builder = self.builder
        exponent, r = self._reduce(x)
        taylor = self._polynomial(self._taylor, r)
        scaled = builder.bitcast(
            builder.add(builder.bitcast(taylor, self._bits), exponent), self.type
        )
        vanishes = builder.fcmp_ordered("<", x, self.constant(-self._largest_exponent))
        return builder.select(vanishes, self.constant(0), scaled)

    def cosh(self, x: Value) -> Value:
        """A short series when every lane is small, as in many dimensions; otherwise in full."""
        builder, square = self.builder, self.multiply(x, x)
        small = builder.fcmp_ordered("<", square, self.constant(1.5**2))
        every_lane = ir.IntType(self.lanes)
        all_small = builder.icmp_unsigned("==", builder.bitcast(small, every_lane), every_lane(-1))
        series = [1 / math.factorial(2 * k) for k in range(6 if self.single else 11)]
        quick, before = self._polynomial(series, square), builder.block
        with builder.if_then(builder.not_(all_small)):
            rising = self.exp(self.minimum(self.abs(x), self.constant(self._largest_exponent)))
            full = self.add(rising, self.divide(self.constant(1), rising))
            mixed = builder.select(small, quick, self.multiply(full, self.constant(0.5)))
            inside = builder.block
        result = builder.phi(self.type)
        result.add_incoming(quick, before)
        result.add_incoming(mixed, inside)
        return result

    def log(self, x: Value) -> Value:
        """n ln 2 + 2 artanh((m - 1) / (m + 1)), where x = 2^n m and m is near 1."""
        builder, mantissa = self.builder, self._integer(self._format.nmant)
        bits = builder.bitcast(x, self._bits)
        least = builder.bitcast(self.constant(math.sqrt(0.5)), self._bits)
        n = builder.ashr(builder.sub(bits, least), mantissa)
        m = builder.bitcast(builder.sub(bits, builder.shl(n, mantissa)), self.type)
        s = self.divide(self.subtract(m, self.constant(1)), self.add(m, self.constant(1)))
        taylor = [2 / (2 * k + 1) for k in range(4 if self.single else 10)]
        fraction = self.multiply(s, self._polynomial(taylor, self.multiply(s, s)))
        whole = self.multiply(builder.sitofp(n, self.type), self.constant(math.log(2)))
        return self.add(whole, fraction)

    def _reduce(self, x: Value) -> tuple[Value, Value]:
        """Write x as n ln 2 + r with r small: n placed as a float's exponent bits, and r."""
        # Adding this rounds to an integer and leaves that integer in the lowest bits.
        rounder = self.constant(1.5 * 2.0**self._format.nmant)
        shifted = self.add(self.multiply(x, self.constant(1 / math.log(2))), rounder)
        n = self.subtract(shifted, rounder)
        for part in (math.log(2),) if self.single else (_LN2_HIGH, _LN2_LOW):
            x = self.subtract(x, self.multiply(n, self.constant(part)))
        bits = self.builder.bitcast(shifted, self._bits)
        return self.builder.shl(bits, self._integer(self._format.nmant)), x

    def _polynomial(self, coefficients: Sequence[float], x: Value) -> Value:
        value = self.constant(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            value = self.add(self.multiply(value, x), self.constant(coefficient))
        return value

    def _integer(self, value: int) -> Value:
        return self._bits([self._bits.element(value)] * self.lanes)

    def _intrinsic(self, name: str, x: Value) -> Value:
        function = self.builder.module.declare_intrinsic(
            f"llvm.{name}.v{self.lanes}f{self._format.bits}",
            fnty=ir.FunctionType(self.type, [self.type]),
        )
        return self.builder.call(function, [x])
