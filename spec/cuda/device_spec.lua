-- What a GPU does besides arithmetic: copies, deferred faults, memory, and staying asynchronous.
local card = require "spec.cuda.card"
local native = require "tg.native"
local shell = require "spec.support.shell"
local tg = require "tg"
local nn = tg.nn

if not card.is_tested then return end

local ON_GPU = { device = "cuda" }

local function fault_of(f)
  local _, message = pcall(function()
    f()
    tg.synchronize()
  end)
  return tostring(message)
end

describe("a GPU #device", function()
  it("takes uploads larger than its staging buffer, and many small ones", function()
    local large = tg.range(1, 3000001)
    local uploaded, small = large:to "cuda", {}
    for i = 1, 40 do
      small[i] = tg.full({ 70001 }, i):to "cuda"
    end
    assert.is_true(tg.equal(large, uploaded:to "cpu"))
    for i, x in ipairs(small) do
      assert.is_true(tg.equal(tg.full({ 70001 }, i), x:to "cpu"))
    end
  end)

  it("shows a write made after a read", function()
    local x = tg.tensor({ 1, 2, 3 }, ON_GPU)
    assert.same({ 1, 2, 3 }, x:totable())
    x:set(2, 20)
    x[{ { 3, 3 } }]:mul_(10)
    assert.same({ 1, 20, 30 }, x:totable())
  end)

  it("reports the first bad index of the first bad op, and goes on working", function()
    local x, index = tg.ones({ 5 }, ON_GPU), tg.ones({ 5000 }, { dtype = "int64", device = "cuda" })
    index[{ { 777, -1 } }] = 6
    index[777] = 9
    local message = fault_of(function()
      x:index_select(1, index)
      x:index_add(1, { 0 }, 1)
    end)
    assert.matches(
      "cuda:0 failed in an earlier index_select: index 9 at position 777 is outside 1..5",
      message,
      1,
      true
    )
    assert.equal(5, x:sum():item())
    assert.matches("index 0 at position 1", fault_of(function() x:index_add(1, { 0 }, 1) end))
  end)

  it("raises a fault before a value that it spoiled can be read", function()
    local loss = nn.cross_entropy(tg.zeros({ 2, 3 }, ON_GPU), { 1, 4 })
    assert.error_matches(function() loss:item() end, "label 4 at position 2")
    local quotient = tg.tensor({ 1, 2 }, ON_GPU) // { 1, 0 }
    assert.error_matches(function() quotient:to "cpu" end, "division by zero")
  end)

  it("raises at the op's own line, or names the backward node, under TG_SYNC=1", function()
    local script = [[
      local tg = require "tg"
      local x = tg.param({ 1, 2 }, { device = "cuda" })
      print(select(2, pcall(function() x:index_select(1, { 3 }) end)))
      local loss = select(2, tg.linalg.slogdet(x:expand(2, 2)))
      print(select(2, pcall(loss.backward, loss)))
    ]]
    local run = shell.run(("TG_SYNC=1 %s -e %s"):format(shell.tgrun, shell.quote(script)))
    assert.matches(":3: index_select: index 3 at position 1 is outside 1..2\n", run.output, 1, true)
    assert.matches("is singular (in the gradient of slogdet)", run.output, 1, true)
  end)

  it("fails a script whose fault comes after its last wait", function()
    local run =
      shell.run_code [[require("tg").ones({ 2 }, { device = "cuda" }):index_select(1, { 3 })]]
    assert.matches("earlier index_select: index 3 at position 1", run.errors, 1, true)
    assert.equal(1, run.status)
  end)

  it("says where PyTorch's other functions for it are", function()
    assert.error_matches(function() tg.cuda.synchronize() end, "use tg.synchronize", 1, true)
  end)

  it("takes a graph that was traced on the CPU, and gives one back", function()
    local lstm, attention = nn.LSTM(4, 4), nn.MultiheadAttention(4, 2, { dropout = 0.3 })
    local function f(x) return nn.dropout((attention(x, x, (lstm(x)))):tril(), 0.5, true) end
    local x = tg.randn(3, 2, 4)
    local function run(model, device)
      tg.seed(1)
      return model(x:to(device)):to "cpu"
    end
    local expected = run(f, "cpu")
    assert.is_true(tg.allclose(expected, run(tg.trace(f, x):to "cuda", "cuda"), { atol = 1e-6 }))
    assert.is_true(tg.allclose(expected, run(tg.trace(f, x:to "cuda"):to "cpu", "cpu")))
  end)

  it("takes a distribution that was made from numbers", function()
    local Normal, Categorical = tg.distributions.Normal, tg.distributions.Categorical
    local kl, two = tg.distributions.kl_divergence, tg.tensor(2.0, ON_GPU)
    assert.near(-2 - math.log(2 * math.pi) / 2, Normal(0, 1):log_prob(two):item(), 1e-6)
    assert.same(
      { 2, 2 },
      { kl(Normal(two, 1), Normal(0, 1)):item(), kl(Normal(0, 1), Normal(two, 1)):item() }
    )
    assert.near(math.log(0.75), Categorical({ 1, 3 }):log_prob(two:to "int64"):item(), 1e-6)
    assert.error_matches(function() Normal(tg.zeros {}, 1):log_prob(two) end, "cuda:0 and cpu")
  end)

  it("refuses to mix devices, and names both", function()
    assert.error_matches(
      function() return tg.ones(2) + tg.ones({ 2 }, ON_GPU) end,
      "cpu and cuda:0"
    )
  end)

  it("says when memory has run out, and goes on working", function()
    assert.error_matches(
      function() tg.empty({ 1 << 40 }, ON_GPU) end,
      "cannot allocate 4194304.0 MiB on cuda:0"
    )
    assert.equal(3, tg.ones({ 3 }, ON_GPU):sum():item())
  end)

  it("names a card that is not there", function()
    assert.error_matches(
      function() tg.ones({ 1 }, { device = "cuda:15" }) end,
      "cuda:15: there is no such GPU"
    )
  end)

  local function make_trainer(device)
    tg.seed(3)
    local model = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 4)):to(device)
    local optimizer = tg.optim.AdamW(model:parameters(), { lr = 0.05 })
    local x = tg.randn(32, 8):to(device)
    local labels = x[{ {}, { 1, 4 } }]:argmax(2)
    return function(steps)
      local loss
      for _ = 1, steps do
        optimizer:zero_grad()
        loss = nn.cross_entropy(model(x), labels)
        loss:backward()
        optimizer:step()
      end
      return loss
    end
  end

  it("trains as the CPU does, and the same way twice", function()
    local loss = make_trainer "cuda"(30):item()
    assert.is_true(loss < 0.2)
    assert.near(make_trainer "cpu"(30):item(), loss, 1e-5)
    assert.equal(loss, make_trainer "cuda"(30):item())
  end)

  it("rounds a product's inputs only when TF32 is allowed", function()
    local a = tg.full({ 1024, 1024 }, 1 + 2 ^ -13, ON_GPU)
    local function corner() return a:matmul(tg.eye(1024, ON_GPU)):get(1, 1) end
    tg.cuda.allow_tf32(true)
    local rounded = corner()
    tg.cuda.allow_tf32(false)
    assert.same({ 1, 1 + 2 ^ -13 }, { rounded, corner() })
  end)

  if not card.is_emulated then return end

  local count = card.count

  it("collects garbage and tries again before it says that memory has run out", function()
    if os.getenv "TG_EMULATED_LARGE" then return pending "needs a small card" end
    local function hold() return { tg.empty({ 130 << 20 }, ON_GPU) } end -- over half of the card
    local kept = hold()
    assert.error_matches(hold, "cannot allocate 520.0 MiB on cuda:0, where tensors hold 5[27]%d")
    kept[1] = nil
    assert.equal(130 << 20, #hold()[1])
    tg.empty_cache()
  end)

  it("copies a tensor once for many reads", function()
    local x = tg.rand({ 4, 4 }, ON_GPU)
    local before = count "synchronizations"
    local values = x:totable()
    assert.equal(values[2][3], x:get(2, 3))
    assert.matches("cuda:0", tostring(x))
    assert.equal(before + 1, count "synchronizations")
  end)

  it("does so for a large one, and across writes of single elements", function()
    local x = tg.zeros({ 40000 }, { dtype = "bfloat16", device = "cuda" })
    local before = count "synchronizations"
    assert.same(x:totable(), x:totable())
    for i = 39700, 40000 do
      x:set(i, x:get(i - 1) + 1)
    end
    local mirrored = x:totable()
    assert.equal(before + 1, count "synchronizations")
    assert.equal(256, mirrored[40000]) -- where bfloat16 stops counting
    assert.same(x:clone():totable(), mirrored)
    x:add_(1):set(1, 5)
    assert.same({ 5, 1 }, { x:get(1), x:get(2) })
  end)

  it("repeats slices by a list of counts without waiting", function()
    local before = count "synchronizations"
    local repeated = tg.range(1, 3, ON_GPU):repeat_interleave { 1, 0, 2 }
    assert.equal(before, count "synchronizations")
    assert.same({ 1, 3, 3 }, repeated:totable())
  end)

  it("numbers cards by bus address, and moves tensors and gradients between them", function()
    assert.matches("bus 1", (native.describe "cuda:0"))
    local x = tg.param({ 1, 2 }, ON_GPU)
    local y = x:to "cuda:1"
    assert.error_matches(function() return x + y end, "cuda:0 and cuda:1")
    y:square():sum():backward()
    assert.equal("cuda:0", x.grad.device)
    assert.same({ 2, 4 }, x.grad:totable())
  end)
end)
