-- Jobs whose ranks have linked their GPUs.
local card = require "spec.cuda.card"
local mpirun = require "spec.dist.mpirun"
local tg = require "tg"

if not card.is_tested or tg.cuda.device_count() < 2 then return end

describe("a job on GPUs #device", function()
  it("ends when a rank raises, though the others hold on to their links", function()
    local code = [[assert(dist.all_reduce(tg.ones({}, { device = "cuda" })):item() == 2)
      if dist.rank() == 2 then error "on purpose" end
      repeat until false]]
    local job = mpirun.run_code(2, code)
    assert.matches("on purpose", job.errors)
    assert.equal(1, job.status)
  end)
end)
