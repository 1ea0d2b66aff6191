/* y = matrix * x, for a matrix in any format: a short kernel on the tile layer. docs/language.md explains it.
 *
 *     ekgen verify --op matvec --format q4_K examples/tiles/matvec.c */
#include <tile/tile.h>

enum { RUN = 8, TEAMS = 4 };

/* A team takes a row, and its lanes take the row's runs in turn. */
EK_KERNEL multiply(EK_CONST const ek_format *format, const uint8_t *matrix, const uint8_t *params,
                   const float *x, float *y, product_layout layout) {
    ek_workgroup_of_teams(workgroup_teams(TEAMS), ek_target(EK_TEAM_WIDTH));
    const direct_schedule schedule = direct_schedule_of(format, RUN);
    const row_runs *runs = &schedule.block;
    const decoder d = direct_decoder(&schedule, params);
    const strided_rows rows = matrix_rows(format, matrix, &layout);
    const uint32_t row = folded_group_id() * ek_team_count() + ek_team_id();
    if (row >= rows.count) return;

    float sum = 0.0f;
    for (uint32_t run = ek_lane(); run < layout.row_blocks * runs->count; run += ek_team_width()) {
        float values[RUN];
        direct_values(&d, &rows, row, run, values);
        EK_UNROLL for (uint32_t slot = 0; slot < runs->length; slot++) {
            sum += values[slot] * x[run_value(runs, run, slot)];
        }
    }
    sum = ek_team_sum_f32(sum);
    if (ek_lane() == 0) y[row] = sum;
}

EK_OPERATOR matvec(EK_CONST const ek_format *format, const uint8_t *matrix, const uint8_t *params,
                   const float *x, float *y, ek_int n_rows, ek_int row_length, ek_int row_stride) {
    const product_operands p = plan_product(format, EK_NATURAL, matrix, params, x, y, n_rows, row_length, 1,
                                            row_stride, EK_OMITTED, EK_OMITTED);
    folded_grid(ceil_div(n_rows, workgroup_teams(TEAMS)));
    multiply(format, matrix, params, p.x, y, p.layout);
}

EK_CASES(matvec, "n_rows=37 row_length=1024", "n_rows=1 row_length=256");
