-- What spec/linalg does not reach on a GPU: inputs with odd strides, and batches that are too
-- large or too hard for the libraries' batched calls.
local card = require "spec.cuda.card"
local cases = require "spec.linalg.cases"
local expect = require "spec.support.expect"
local matrices = require "spec.linalg.matrices"
local tg = require "tg"

if not card.is_tested then return end

local linalg, near = tg.linalg, matrices.expect_near

describe("a GPU's factorizations #device", function()
  before_each(function() tg.seed(5) end)

  it("read any strides, and give the CPU's signs", function()
    for _, shape in ipairs { { 2, 3, 5, 5 }, { 70, 70 } } do
      local a, b = matrices.dominant(shape), matrices.random { shape[#shape], 2 }
      for _, layout in ipairs(matrices.LAYOUTS) do
        local x, y = matrices.lay_out(a:to "cuda", layout), matrices.lay_out(b:to "cuda", layout)
        near(linalg.solve(a, b), linalg.solve(x, y):to "cpu")
        near((linalg.lstsq(a, b)), linalg.lstsq(x, y):to "cpu")
        near((linalg.qr(a)), linalg.qr(x):to "cpu")
      end
    end
  end)

  local function compare_spectra(a)
    local x = a:to "cuda"
    local w, v = linalg.eigh(x)
    local u, s, vh = linalg.svd(x)
    near(linalg.eigvalsh(a), w:to "cpu")
    near(linalg.svdvals(a), s:to "cpu")
    near(a, (v * w:unsqueeze(-2)):to("cpu"):matmul(v.mT:to "cpu"))
    near(a, (u * s:unsqueeze(-2)):to("cpu"):matmul(vh:to "cpu"))
  end

  for count, tag in pairs { [(1 << 14) + 3] = "", [2200000] = " #large" } do
    it(("take %d small matrices a part at a time%s"):format(count, tag), function()
      local a = matrices.random { count, 2, 2 }
      compare_spectra(a + a.mT)
    end)
  end

  -- The emulated ones fail on a matrix that starts with 1234.5.
  it("go another way when Jacobi's methods do not converge", function()
    local a = matrices.symmetric({ 3, 4, 4 }):set(2, 1, 1, 1234.5)
    compare_spectra(a)
    expect.raises("matrix [3] of the batch holds NaN", linalg.svd, a:set(3, 1, 1, 0 / 0):to "cuda")
  end)

  it("take batches of long, thin matrices together", function()
    for _, name in ipairs { "qr", "svd", "svdvals", "pinv", "lstsq" } do
      for _, shape in ipairs { { 2, 33, 1 }, { 2, 3, 70 }, { 16, 70, 5 }, { 2, 40, 32 } } do
        for _, pair in ipairs { cases[name].verify(cases[name].inputs(shape)) } do
          near(pair[1], pair[2], 1e-12, name)
        end
      end
    end
    card.expect_calls(1, linalg.svdvals, matrices.random({ 16, 70, 5 }):to "cuda")
  end)

  it("take batches with a matrix or a column of zeros", function()
    for _, rows in ipairs { 4, 40 } do
      local a = matrices.random { 3, rows, 4 }
      a[1], a[{ 2, {}, 2 }] = 0, 0
      local x = a:to "cuda"
      local q, r = linalg.qr(x)
      local u = linalg.svd(x):to "cpu"
      near(a, q:to("cpu"):matmul(r:to "cpu"))
      near(matrices.identity(rows):expand(3, rows, rows), u.mT:matmul(u))
      near(linalg.pinv(a, { rtol = 1e-9 }), linalg.pinv(x, { rtol = 1e-9 }):to "cpu", 1e-12)
    end
  end)

  for sides, tag in pairs { [513] = "", [524281] = " #large" } do
    it(("solve a batch of small systems for %d sides%s"):format(sides, tag), function()
      local a, b = matrices.dominant { 2, 2, 2 }, matrices.random { 2, 2, sides }
      near(linalg.solve(a, b), linalg.solve(a:to "cuda", b:to "cuda"):to "cpu")
    end)
  end

  for name, shape in pairs {
    solve = { 2, 257, 257 },
    solve_triangular = { 2, 513, 513 },
    cholesky = { 2, 513, 513 },
    qr = { 2, 65, 3 },
    eigh = { 2, 33, 33 },
    svd = { 2, 3, 257 },
  } do
    it(name .. " takes large matrices in turn" .. (shape[2] > 512 and " #large" or ""), function()
      for _, pair in ipairs { cases[name].verify(cases[name].inputs(shape)) } do
        near(pair[1], pair[2], 1e-12)
      end
    end)
  end
end)
