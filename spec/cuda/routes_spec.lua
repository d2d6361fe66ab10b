-- The GPU against the CPU, at the sizes where work is cut up for NVIDIA's libraries or kept from
-- them. The elements are small integers, so every sum is exact.
local card = require "spec.cuda.card"
local tg = require "tg"

if not card.is_tested then return end

local nn = tg.nn

local function numbers(shape, dtype) return tg.randint(-2, 2, shape):to(dtype or "float32") end

local function agree(f, ...)
  local copies = {}
  for i, x in ipairs { ... } do
    copies[i] = x:to "cuda"
  end
  local found = { f(table.unpack(copies)) }
  for i, expected in ipairs { f(...) } do
    assert(tg.equal(expected, found[i]:to "cpu"), ("result %d differs"):format(i))
  end
end

local function with_gradients(convolve, options)
  return function(x, weight, bias)
    x, weight = tg.param(x), tg.param(weight)
    local y = convolve(x, weight, bias, options)
    local seeds = (tg.range(1, y:numel(), { device = y.device }) % 3 - 1):reshape(y.shape)
    return y, table.unpack(tg.autograd.grad(y, { x, weight }, { seeds = seeds:to(y.dtype) }))
  end
end

describe("a GPU's #device", function()
  before_each(function() tg.seed(3) end)

  -- The emulated cuDNN takes a stride of 5 only for two to eight images.
  it("convolutions go in parts when the workspace would be vast", function()
    for _, dtype in ipairs { "float16", "float32", "float64" } do
      for _, images in ipairs { 9, 17, 26 } do
        local weight, bias = numbers({ 3, 3, 3, 3 }, dtype), numbers({ 3 }, dtype)
        local x, y = numbers({ images, 3, 3, 13 }, dtype), numbers({ images, 3, 1, 3 }, dtype)
        agree(with_gradients(nn.conv2d, { stride = 5 }), x, weight, bias)
        agree(with_gradients(nn.conv_transpose2d, { stride = 5 }), y, weight, bias)
      end
    end
    local x, weight = numbers { 16, 3, 3, 13 }, numbers { 3, 3, 3, 3 }
    card.expect_calls(
      2,
      agree,
      function(a, b) return nn.conv2d(a, b, nil, { stride = 5 }) end,
      x,
      weight
    )
  end)

  -- At a stride of 11, it wants that workspace for even one image.
  it("convolutions leave cuDNN when no part is small enough", function()
    local convolve = with_gradients(nn.conv2d, { stride = 11 })
    card.expect_calls(
      0,
      agree,
      convolve,
      numbers { 2, 3, 3, 25 },
      numbers { 3, 3, 3, 3 },
      numbers { 3 }
    )
  end)

  it("convolutions go in parts past 2^31 elements #large", function()
    local options = { dtype = "float16", device = "cuda" }
    local x = tg.zeros({ 33, 64, 1024, 1024 }, options)
    local image, weight = numbers { 1, 64, 2, 2 }, numbers { 8, 64, 1, 1 }
    local corner = { { 33, 33 }, {}, { -2, -1 }, { -2, -1 } }
    x[corner]:copy_(image)
    local y, expected = nn.conv2d(x, weight:to("float16"):to "cuda"), nn.conv2d(image, weight)
    assert.same(expected:totable(), y[corner]:totable())
    assert.equal(expected:count_nonzero():item(), y:count_nonzero():item())
  end)

  it("convolutions of one channel take small and large windows", function()
    for _, taps in ipairs { 32, 33 } do
      local x, weight = numbers { 2, 1, 50 }, numbers { 3, 1, taps }
      agree(with_gradients(nn.conv1d, { stride = 2, padding = 4 }), x, weight, numbers { 3 })
    end
  end)

  it("depthwise convolutions share out planes of any size", function()
    for _, shape in ipairs { { 300, 2, 1, 1 }, { 9, 2, 7, 7 }, { 2, 2, 17, 17 } } do
      local convolve = with_gradients(nn.conv2d, { padding = 1, groups = 2 })
      agree(convolve, numbers(shape), numbers { 4, 1, 3, 3 }, numbers { 4 })
    end
  end)

  it("products batch along whichever axis is longest and runs forward", function()
    local a, b = numbers { 5, 4, 2, 1100 }, numbers { 5, 1100, 2, 3 }
    card.expect_calls(2, agree, tg.matmul, numbers { 9, 2, 3, 1100 }, numbers { 1, 2, 1100, 3 })
    card.expect_calls(2, agree, tg.matmul, numbers { 2, 9, 3, 1100 }, numbers { 1, 9, 1100, 3 })
    for _, step in ipairs { { 1, -1, 1 }, { -1, 1, -1 } } do
      agree(function(x, y) return x[{ step }]:transpose(2, 3):matmul(y:transpose(2, 3)) end, a, b)
      agree(
        function(x, y) return x:transpose(2, 3)[{ {}, step }]:matmul(y:transpose(2, 3)) end,
        a,
        b
      )
    end
  end)

  it("sorts are stable on each side of a tile's length", function()
    for _, dtype in ipairs { "bool", "int32", "int64", "bfloat16", "float64" } do
      for _, length in ipairs { 129, 256, 2048, 2049 } do
        local x = numbers({ 2, length }, dtype)
        if dtype:find "float" then x:set(1, 7, 0 / 0):set(1, length, 0 / 0):set(2, 3, -0.0) end
        if dtype:find "int" then x:set(1, 7, dtype == "int64" and math.maxinteger or 0x7fffffff) end
        agree(function(t) return t:argsort(2), t:argsort(2, true), (select(2, t:median(2))) end, x)
      end
    end
  end)

  it("nonzero lists in order across lanes, warps and blocks", function()
    for _, length in ipairs { 1, 31, 33, 257, 2047, 2048, 70001 } do
      agree(tg.nonzero, numbers { length })
    end
  end)
end)
