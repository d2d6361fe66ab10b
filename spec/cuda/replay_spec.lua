-- Compiled functions on a GPU: that they are fused and captured, and still do what plain calls do.
local card = require "spec.cuda.card"
local native = require "tg.native"
local shell = require "spec.support.shell"
local tg = require "tg"
local nn = tg.nn

if not card.is_tested then return end

local ON_GPU = { device = "cuda" }

local function count(what) return card.count(what) or 0 end

-- Or else a step's gradients never stay where they were.
local can_capture_training = card.reuses_memory()

-- Calls `f` so many times, and asserts that the last one launched a graph.
local function call_until_captured(calls, f)
  for _ = 2, calls do
    f()
  end
  local before = count "graph launches"
  f()
  assert(count "graph launches" > before, native.describe "cuda")
  assert(not native.describe("cuda"):find "failed", native.describe "cuda")
end

local Attention = nn.Module:extend "Attention"

function Attention:init(dropout)
  self.embed, self.norm, self.head = nn.Embedding(4, 8), nn.LayerNorm(8), nn.Linear(8, 4)
  self.dropout = dropout
end

function Attention:forward(tokens)
  local x = self.norm(self.embed(tokens)):unsqueeze(2)
  local mixed = nn.attention(x, x, x, { causal = true, dropout = self.dropout })
  return self.head((x + mixed):gelu():mean { 2, 3 })
end

local MODELS = {
  {
    "products that cuBLAS takes",
    function() return nn.Sequential(nn.Linear(1100, 8), nn.Tanh(), nn.Linear(8, 4)) end,
    function() return tg.randn(6, 1100) end,
  },
  {
    "dropout and batch norm",
    function()
      return nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.Dropout(0.3), nn.Linear(16, 4))
    end,
    function() return tg.randn(12, 8) end,
  },
  {
    "convolutions",
    function()
      local convolutions = nn.Sequential(nn.Conv2d(2, 4, 3), nn.ReLU(), nn.Conv2d(4, 4, 3))
      return nn.Sequential(convolutions, nn.MaxPool2d(2), nn.Flatten())
    end,
    function() return tg.randn(3, 2, 6, 6) end,
  },
  {
    "attention",
    function() return Attention(0) end,
    function() return tg.randint(1, 4, { 2, 5 }) end,
  },
  {
    "attention with dropout",
    function() return Attention(0.3) end,
    function() return tg.randint(1, 4, { 2, 5 }) end,
  },
}

local STEPS = 10

-- Gives a function that takes a step on a fresh batch, and the losses so far.
local function make_trainer(make_model, make_batch, wrap)
  tg.seed(5)
  local model, losses = make_model():to "cuda", {}
  local optimizer = tg.optim.SGD(model:parameters(), { lr = 0.05, momentum = 0.5 })
  local step = wrap(function(x, labels)
    optimizer:zero_grad()
    local loss = nn.cross_entropy(model(x), labels)
    loss:backward()
    optimizer:step()
    return loss:detach()
  end)
  return function()
    local i, x = #losses + 1, make_batch()
    optimizer.lr = 0.05 / i
    losses[i] = step(x:to "cuda", tg.randint(1, 4, { #x }):to "cuda")
  end,
    losses
end

describe("a replay on a GPU #device", function()
  for _, entry in ipairs(MODELS) do
    local name, make_model, make_batch = table.unpack(entry)
    it("trains through graphs as plain calls do, with " .. name, function()
      local plain, wanted = make_trainer(make_model, make_batch, function(f) return f end)
      for _ = 1, STEPS do
        plain()
      end
      local compiled, given = make_trainer(make_model, make_batch, tg.compile)
      if can_capture_training then call_until_captured(STEPS, compiled) end
      for _ = #given + 1, STEPS do
        compiled()
      end
      for i = 1, STEPS do
        assert.near(wanted[i]:item(), given[i]:item(), 1e-4)
      end
    end)
  end

  it("keeps the scratch memory that its graph works in", function()
    local x, total = tg.ones({ 40000 }, ON_GPU), tg.zeros({}, ON_GPU)
    local add = tg.compile(function() total:add_(x:sum()):add_(x:max()):add_(x:norm()) end)
    call_until_captured(6, add)
    tg.ones({ 1 << 17 }, ON_GPU):add_(tg.ones({ 1 << 17 }, { dtype = "float64", device = "cuda" }))
    add()
    assert.equal(7 * 40201, total:item())
  end)

  it("leaves a graph that was captured at another precision", function()
    local x = tg.ones({ 4, 4 }, ON_GPU)
    local square = tg.compile(function() x:copy_(x:matmul(x):tanh()) end)
    call_until_captured(6, square)
    finally(function() tg.cuda.allow_tf32(false) end)
    tg.cuda.allow_tf32(true)
    local before = count "graph launches"
    square()
    assert.equal(before, count "graph launches")
    call_until_captured(2, square)
  end)

  it("reports a bad index from within a graph, and goes on working", function()
    local x, index = tg.tensor({ 1.0, 2 }, ON_GPU), tg.tensor({ 1, 2 }, ON_GPU)
    local total = tg.zeros({}, ON_GPU)
    local pick = tg.compile(function() total:copy_(x:index_select(1, index):cumsum(1):max()) end)
    call_until_captured(6, pick)
    index[2] = 3
    pick()
    assert.error_matches(tg.synchronize, "index_select: index 3 at position 2")
    index[2] = 1
    pick()
    assert.equal(2, total:item())
  end)

  if not card.is_emulated then return end

  it("neither waits nor allocates, and starts few kernels by themselves", function()
    if not can_capture_training then return pending "needs the allocator's cache" end
    local step = make_trainer(MODELS[3][2], MODELS[3][3], tg.compile)
    call_until_captured(STEPS, step)
    local waits, launches = count "synchronizations", count "lone launches"
    step()
    assert.equal(waits, count "synchronizations")
    assert.is_true(count "lone launches" - launches <= 6)
  end)

  it("is fused where there is a compiler", function()
    local command = "TG_EMULATED_NVRTC=1 %s spec/run.lua --tags=nvrtc spec/compile"
    local run = shell.run(command:format(shell.tgrun))
    assert.matches("\n9 passed, 0 failed", run.output .. run.errors)
  end)

  it("is fused on a card that is newer than the compiler", function()
    local code = [[local tg = require "tg"
      local x = tg.ones({ 5 }, { device = "cuda" })
      local f = tg.compile(function() return (x * 3 + x):sum() end)
      print(f():item(), f():item(), f():item(), require("tg.native").describe "cuda")]]
    local run = shell.run(("TG_EMULATED_NVRTC=old %s -e %s"):format(shell.tgrun, shell.quote(code)))
    assert.matches("^20.0\t20.0\t20.0\t.*1 fused kernels", run.output .. run.errors)
  end)
end)
