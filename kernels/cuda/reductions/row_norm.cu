// Layer and RMS norm, with a team for each row.
#include "kernels/cuda/reductions/norm.cuh"

namespace {
template <class T> struct row_job : norm_arrays<T> { dense_rows rows; };
} // namespace

template <class Span> static TG_DEVICE Span channels_of(const row_share &share, Span span) {
  return {span.first - share.begin};
}

template <class T> TG_KERNEL normalize_rows(const __grid_constant__ row_job<T> job) {
  using real = real_of<T>;
  const tg_norm &norm = job.norm;
  job.rows.each([&](const row_share &share) {
    real centre = 0, plain = 0, squares = 0;
    if (norm.settings.kind != TG_NORM_RMS)
      centre = share.sum(job.x(), [](real x) { return x; }) / real(job.rows.length);
    share.each_span<T>([&](auto span) {
      auto x = span.read(job.x());
      span.each([&](int i) {
        real d = x.value[i] - centre;
        plain += d, squares += d * d;
      });
    });
    auto moments = tg_moments_of(&norm, total(share.threads, {plain, squares}));
    auto set = tg_statistics_of(&norm, centre + moments.offset, moments.variance);
    if (share.leads()) norm.statistics[share.row] = set;
    tg_norm_line line = tg_forward_line(set, centre, 1, 0);
    real slope = real(line.slope), shift = real(line.shift);
    share.each_span<T>([&](auto span) {
      auto x = span.read(job.x()), weight = job.read(norm.weight, channels_of(share, span), 1),
           bias = job.read(norm.bias, channels_of(share, span), 0);
      span.write(job.out(), [&](int i) {
        return ((x.value[i] - centre) * slope + shift) * weight.value[i] + bias.value[i];
      });
    });
  });
}

template <class T> TG_KERNEL differentiate_rows(const __grid_constant__ row_job<T> job) {
  using real = real_of<T>;
  job.rows.each([&](const row_share &share) {
    tg_norm_statistics set = job.norm.statistics[share.exists ? share.row : 0];
    real centre = real(set.mean), scale = real(set.scale), plain = 0, product = 0;
    auto weighted_gradient = [&](auto span) {
      auto u = span.read(job.gradient()),
           weight = job.read(job.norm.weight, channels_of(share, span), 1);
      span.each([&](int i) { u.value[i] *= weight.value[i]; });
      return u;
    };
    share.each_span<T>([&](auto span) {
      auto x = span.read(job.x()), u = weighted_gradient(span);
      span.each([&](int i) { plain += u.value[i], product += u.value[i] * (x.value[i] - centre); });
    });
    tg_norm_sums sums = tg_normalize_sums(set, centre, total(share.threads, {plain, product}));
    tg_norm_line line = tg_backward_line(&job.norm, set, centre, sums);
    real slope = real(line.slope), shift = real(line.shift);
    share.each_span<T>([&](auto span) {
      auto x = span.read(job.x()), u = weighted_gradient(span);
      span.write(job.out(), [&](int i) {
        return u.value[i] * scale + ((x.value[i] - centre) * slope + shift);
      });
    });
  });
}

// A packet of x must lie over one of each parameter.
template <class T> static dense_rows rows_of(const tg_norm &norm) {
  if (norm.channels % packet_width<T> != 0) return {norm.samples, norm.channels};
  return dense_rows::of<T>(norm.samples, norm.channels,
                           {norm.out, norm.x, norm.gradient, norm.weight, norm.bias});
}

bool run_row_norm(tg_queue *queue, const tg_task *task) {
  return with_float_type(task->dtype, [&](auto sample) {
    using T = decltype(sample);
    tg_norm norm = tg_norm_of(task);
    row_job<T> job = {{norm}, rows_of<T>(norm)};
    if (norm.gradient) return launch(queue, differentiate_rows<T>, job.rows.blocks(), job);
    return launch(queue, normalize_rows<T>, job.rows.blocks(), job);
  });
}
