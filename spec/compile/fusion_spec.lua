-- Fused kernels over layouts, and in place.
local card = require "spec.cuda.card"
local expect = require "spec.support.expect"
local fused = require "spec.compile.fused"
local native = require "tg.native"
local tg = require "tg"

local assert_close, check, random = fused.assert_close, fused.check, fused.random

describe("a fused kernel #kernels", function()
  if card.is_tested and (not card.is_emulated or os.getenv "TG_EMULATED_NVRTC") then
    it("is compiled once for all functions alike #nvrtc", function()
      local function count() return card.count "fused" or 0 end
      local before, x = count(), tg.ones({ 1234 }, { device = "cuda" })
      for _ = 1, 2 do
        local f = tg.compile(function() return (x * 3 + x):sum() end)
        for _ = 1, 3 do
          assert.equal(4936, f():item())
        end
      end
      assert(count() == before + 1, native.describe "cuda")
    end)
  end

  it("rounds each step as its op does #nvrtc", function()
    local function f(a, b)
      local half = a:to "bfloat16" * b:to "bfloat16" + 0.1
      return a * b - b * a, tg.where(half:gt(0), half * 3, b), (a * 100):to "int16" + 1
    end
    check(f, function() return random { 80, 64 }, random { 80, 64 } end)
  end)

  it("lets integers wrap between its steps #nvrtc", function()
    local f = tg.compile(
      function(x, y) return (x + 1):gt(x), (-x - 2):lt(0), (y * 4):eq(0), (-y):lt(0) end
    )
    local x = tg.tensor({ 0x7FFFFFFF, 5 }, { dtype = "int32", device = expect.device })
    local y = tg.tensor({ math.mininteger, -5 }, { dtype = "int64", device = expect.device })
    for _ = 1, 3 do
      assert.same(
        { { false, true }, { false, true }, { true, false }, { true, false } },
        tg.stack({ f(x, y) }):totable()
      )
    end
  end)

  local LAYOUTS = {
    { "one element", function() return random {}, random {} end },
    { "a row #nvrtc", function() return random { 5, 21, 48 }, random { 48 } end },
    { "a long row", function() return random { 3, 2500 }, random { 2500 } end },
    { "a column", function() return random { 70, 33 }, random { 70, 1 } end },
    { "a single value", function() return random { 3000 }, random { 1 } end },
    { "alternate axes", function() return random { 3, 4, 5, 6 }, random { 3, 1, 5, 1 } end },
    { "a transpose", function() return random { 70, 90 }, random({ 90, 70 }).T end },
    { "column-major order", function() return random({ 90, 70 }).T, random { 70, 90 } end },
    {
      "slices, reversed and off alignment #nvrtc",
      function()
        return random { 70, 68 }[{ {}, { 2, 65 } }], random { 70, 128 }[{ {}, { -1, 1, -2 } }]
      end,
    },
  }
  for _, layout in ipairs(LAYOUTS) do
    it("reads and writes " .. layout[1], function()
      check(function(a, b)
        local product = a * b
        a:mul_(0.5):sub_(product)
        return product, product + a + b
      end, layout[2])
    end)
  end

  it("writes across the grain of its points", function()
    check(function(a) return (a.T * 2):contiguous() end, function() return random { 70, 90 } end)
  end)

  it("follows an argument that changes its alignment #nvrtc", function()
    local x = random { 5001 }
    local compiled = tg.compile(function(part) return part * 2 + 1 end)
    for _, first in ipairs { 1, 1, 1, 2, 1 } do
      local part = x[{ { first, first + 4999 } }]
      assert_close(part * 2 + 1, compiled(part), 0, "from " .. first)
    end
  end)

  it("keeps what it read from a place that it then writes", function()
    check(function(a, b)
      local old = a:clone()
      a:copy_(b)
      b:copy_(old)
      local kept = b * 1
      b:add_(1):mul_(a)
      return kept + old
    end, function() return random { 3000 }, random { 3000 } end)
  end)

  it("ends before a call that reads its results at other points", function()
    check(function(a)
      local b = a * 2
      local c = b + b.T
      c[{ { 2, -1 } }]:add_(1)
      return c[{ { 1, -2 } }] * c[{ { 2, -1 } }], (c * c):flatten() + 1
    end, function() return random { 40, 40 } end)
  end)

  it("takes more steps and results than one kernel holds", function()
    check(function(x, w)
      local powers = { x }
      for i = 2, 200 do
        powers[i] = (powers[i - 1] * w + i) * 0.25 - x
      end
      for i = 1, 199 do
        powers[200] = powers[200] + powers[i]
      end
      return powers[200]
    end, function() return random({ 300 }, "float64"), random({ 300 }, "float64"):tanh() end)
  end)
end)
