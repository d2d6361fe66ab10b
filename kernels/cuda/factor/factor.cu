// Runs a factorization over a batch. One that can fail waits for the GPU, as in PyTorch, so that it
// raises at its own line and no later op sees its results.
#include "kernels/cuda/factor/factor.cuh"

static bool eliminates(tg_op op) {
  return op == TG_OP_solve || op == TG_OP_solve_triangular || op == TG_OP_inv || op == TG_OP_det ||
         op == TG_OP_slogdet || op == TG_OP_cholesky;
}

static bool can_fail(tg_op op) { return op != TG_OP_det && op != TG_OP_slogdet && op != TG_OP_qr; }

// A batch of small matrices is fastest by Jacobi's methods.
static bool suits_jacobi(const tg_task *task) {
  const int64_t *size = task->size + task->axes - 3;
  return !eliminates(task->op) && tg_task_points(task, task->axes - 3) > 1 &&
         tg_min(size[0], size[1]) <= SMALL_JACOBI && tg_max(size[0], size[1]) <= TALLEST_REFLECTION;
}

// `worst` receives the verdict, if the op can fail.
template <class T>
static bool factor(workspace &room, const tg_task *task, bool uses_jacobi,
                   unsigned long long *worst) {
  const int64_t *size = task->size + task->axes - 3;
  int64_t items = tg_task_points(task, task->axes - 3);
  problem<T> p = {room,
                  task,
                  task->settings.factor,
                  items,
                  static_cast<int>(size[0]),
                  static_cast<int>(size[1]),
                  static_cast<int>(size[2]),
                  static_cast<int>(tg_min(size[0], size[1])),
                  {room.take<unsigned long long>(1)},
                  room.take<int>(items),
                  uses_jacobi};
  return room.clear(p.failures.worst, 1) &&
         (eliminates(task->op) ? solve_system(p) : factor_orthogonally(p)) &&
         (room.is_rehearsal || !can_fail(task->op) ||
          download(room.queue, worst, p.failures.worst, sizeof *worst));
}

// Jacobi's methods may run out of sweeps on a matrix that the others can do.
static bool attempt(tg_queue *queue, const tg_task *task, bool uses_jacobi) {
  auto steps = task->dtype == TG_FLOAT64 ? factor<double> : factor<float>;
  unsigned long long worst = 0;
  if (!with_workspace(queue, task->op,
                      [&](workspace &room) { return steps(room, task, uses_jacobi, &worst); }))
    return false;
  if (worst == 0) return true;
  auto failure = static_cast<int64_t>(~worst);
  if (uses_jacobi && failure % OUTCOMES == NOT_CONVERGED) return attempt(queue, task, false);
  return tg_fail_to_factor(queue, task, failure);
}

bool run_factor(tg_queue *queue, const tg_task *task) {
  return attempt(queue, task, suits_jacobi(task));
}
