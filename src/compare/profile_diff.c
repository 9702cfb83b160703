// The profile's head, and its part for diffs.
#include "compare/profile.h"
#include "compare/samples.h"
#include "derive/captures.h"
#include "derive/focus.h"
#include "derive/host.h"
#include "derive/narrow.h"
#include "reports/shapes.h"

#define ROW struct gw_profile_head
static const struct gw_column head_columns[] = {
    GW_COLUMN(gpu),
    GW_COLUMN(vendor),
    GW_COLUMN(settings),
    GW_COLUMN(lost_data),
    GW_COLUMN(ops, GW_REQUIRED),
    GW_COLUMN(world_size),
    GW_COLUMN(inferred_steps),
};
const struct gw_table_spec gw_profile_head_table = GW_TABLE("profile", NULL, GW_UNSEEN, 0, head_columns);
#undef ROW

#define ROW struct gw_profile_scope
static const struct gw_column scope_columns[] = {GW_COLUMN(scope, GW_REQUIRED), GW_COLUMN(steps, GW_REQUIRED),
                                                 GW_COLUMN(wall_ns, GW_REQUIRED), GW_COLUMN(samples)};
static const struct gw_table_spec scopes_table = GW_TABLE("profile_scopes", NULL, GW_UNSEEN, 0, scope_columns);
#undef ROW

#define ROW struct gw_profile_item
static const struct gw_column item_columns[] = {
    GW_COLUMN(scope, GW_REQUIRED),
    GW_COLUMN(grouping, GW_REQUIRED),
    GW_COLUMN(name, GW_REQUIRED),
    GW_COLUMN(category),
    GW_COLUMN(calls, GW_REQUIRED),
    GW_COLUMN(budget_ns, GW_REQUIRED),
    GW_COLUMN(total_ns, GW_REQUIRED),
    GW_COLUMN(median_ns),
    GW_COLUMN(position),
    GW_COLUMN(workgroups),
    GW_COLUMN(registers),
    GW_COLUMN(shared_bytes),
    GW_COLUMN(grid),
    GW_COLUMN(block),
    GW_COLUMN(samples),
};
static const struct gw_table_spec items_table = GW_TABLE("profile_items", NULL, GW_UNSEEN, 0, item_columns);

void gw_add_profile_head(const struct gw_request *request)
{
    const struct gw_trace *trace = request->trace;
    struct gw_profile_head head = {
        .vendor = gw_vendor_name(trace->vendor),
        .settings = gw_format(request->pool, "%s%s%s%s", trace->format->title,
                              gw_has_recorded(trace, GW_RECORD_FRAMES) ? ", with stacks" : "",
                              gw_has_recorded(trace, GW_RECORD_SHAPES) ? ", with shapes" : "",
                              gw_has_recorded(trace, GW_RECORD_MEMORY) ? ", with memory" : ""),
        .lost_data = gw_lost_data_of(trace),
        .world_size = trace->world_size,
    };

    GW_EACH (gpu, request->view->gpus) {
        head.gpu = head.gpu ? head.gpu : gw_gpu_name(request->pool, trace, &gpu->device->gpu);
        head.ops += (int64_t)gpu->op_count;
        head.inferred_steps |= gw_steps_of(gpu)->inferred;
    }
    if (!gw_table_of(request->result, &gw_profile_head_table)) {
        gw_add_rows(request->result, &gw_profile_head_table, &head, 1);
    }
}

enum grouping {
    BY_KERNEL,
    BY_OP,
    BY_RANGE,
    GROUPINGS
};

struct group {
    struct gw_profile_item item;
    gw_numbers durations;
    struct gw_shapes shapes;
    const void *instance; // the op, operator or range that the last duration belongs to
    int64_t first_op;
};

struct reduction {
    const struct gw_request *request;
    struct gw_pool *pool;
    const char *scope;
    GW_VECTOR(struct group) groups;
    struct gw_map group_of_key, label_of_range;
    struct gw_intern labels;
    int64_t ops, idle_ns[GW_CAUSES];
};

static void add_to_group(struct reduction *reduction, enum grouping grouping, uint32_t id, const char *name,
                         const void *instance, const struct gw_op *op, int64_t budget_ns, bool counts)
{
    struct group *group =
        GW_GROUP(reduction->pool, reduction->group_of_key, reduction->groups, gw_pair(grouping, id),
                 {reduction->scope, (const char *[]){"kernel", "op", "range"}[grouping], name,
                  .category = grouping == BY_KERNEL ? gw_category_text(reduction->request->facts, op) : NULL},
                 .first_op = reduction->ops);

    group->item.budget_ns += budget_ns;
    if (!counts) {
        return;
    }
    if (instance != group->instance) {
        *GW_APPEND(reduction->pool, group->durations) = 0;
        group->instance = instance;
    }
    GW_LAST(group->durations) += GW_DURATION(op);
    if (grouping == BY_KERNEL) {
        gw_count_shape(reduction->pool, &group->shapes, reduction->request->trace, op);
    }
}

// Ranges that differ only in a number at their end, as step markers do, are one.
static uint32_t label_of(struct reduction *reduction, uint32_t name)
{
    uint32_t *label = gw_map_at(reduction->pool, &reduction->label_of_range, name);

    if (*label == GW_NONE) {
        const char *text = gw_text(reduction->request->trace, name);
        size_t length = strlen(text);

        while (length > 0 && gw_is_digit(text[length - 1])) {
            length--;
        }
        *label = gw_intern_text(reduction->pool, &reduction->labels,
                                gw_format(reduction->pool, "%.*s%s", (int)length, text, text[length] ? "N" : ""));
    }
    return *label;
}

static void add_op(struct reduction *reduction, const struct gw_op *op, int64_t budget_ns, bool counts)
{
    const struct gw_request *request = reduction->request;
    const struct gw_trace *trace = reduction->request->trace;
    struct gw_context context = gw_context_of_op(reduction->request->facts, op);
    const struct gw_interval *operation = gw_has_own_origin(request->facts, op) ? context.operation : NULL;
    uint32_t label = context.range ? label_of(reduction, context.range->name) : GW_NONE;

    add_to_group(reduction, BY_KERNEL, op->name, gw_text(trace, op->name), op, op, budget_ns, counts);
    add_to_group(reduction, BY_OP, operation ? operation->name : GW_NONE,
                 operation ? gw_text(trace, operation->name) : "(no operator)",
                 operation ? (const void *)operation : op, op, budget_ns, counts);
    add_to_group(reduction, BY_RANGE, label, context.range ? gw_interned(&reduction->labels, label) : "(no range)",
                 context.range ? (const void *)context.range : op, op, budget_ns, counts);
    reduction->ops += counts;
}

// An op that began before the view's time has its share of that time, but is no call of it.
static void add_device(struct reduction *reduction, struct gw_gpu_view *gpu)
{
    gw_launched_ops ops = gw_ops_by_launch(reduction->pool, gpu);

    GW_EACH (each, ops) {
        add_op(reduction, each->op, gw_budget_ns(gpu, each->op),
               gw_counted_ns(gpu, (struct gw_span){each->op->start_ns, each->op->start_ns + 1}) > 0);
    }
    gw_release(ops.items);
    GW_EACH (gap, gw_timeline_of(gpu)->gaps) {
        struct gw_span parts[GW_CAUSES];

        gw_split_gap(gpu->view->facts, gap, parts);
        for (int cause = 0; cause < GW_CAUSES; cause++) {
            reduction->idle_ns[cause] += gw_length_ns(parts[cause]);
        }
    }
}

static struct gw_profile_item item_of(struct gw_pool *pool, struct gw_facts *facts, struct group *group,
                                      int64_t ops_per_step)
{
    struct gw_profile_item item = group->item;
    struct gw_stats stats = gw_stats_of(&group->durations);
    struct gw_shape shape = gw_usual_shape(pool, facts, &group->shapes);

    item.calls = stats.calls;
    item.total_ns = stats.total_ns;
    item.median_ns = stats.median_ns;
    item.position = gw_ratio(gw_min(group->first_op, ops_per_step), ops_per_step);
    item.workgroups = shape.workgroups;
    item.registers = shape.registers;
    item.shared_bytes = shape.shared_bytes;
    item.grid = shape.grid;
    item.block = shape.block;
    item.samples = gw_samples_text(pool, &group->durations);
    return item;
}

static void add_scope(const struct gw_request *request, struct gw_profile *profile, const char *name,
                      struct gw_view *view, gw_numbers walls)
{
    static const char *const idle_names[] = {"idle: host", "idle: launch", "idle: queued", "idle: unknown"};
    GW_LISTS_ALL(idle_names, GW_CAUSES);
    struct reduction reduction = {request, request->pool, .scope = name};
    int64_t steps = gw_max(1, (int64_t)walls.count);

    *GW_APPEND(request->pool, profile->scopes) =
        (struct gw_profile_scope){name, steps, gw_view_wall_ns(view), gw_samples_text(request->pool, &walls)};
    GW_EACH (gpu, view->gpus) {
        add_device(&reduction, gpu);
    }
    GW_EACH (group, reduction.groups) {
        *GW_APPEND(request->pool, profile->items) =
            item_of(request->pool, request->facts, group, reduction.ops / steps);
        gw_release(group->durations.items);
    }
    for (int cause = 0; cause < GW_CAUSES; cause++) {
        *GW_APPEND(request->pool, profile->items) = (struct gw_profile_item){
            name,    "idle",  idle_names[cause],      "idle", 0, reduction.idle_ns[cause], 0, GW_NULL, 0,
            GW_NULL, GW_NULL, .shared_bytes = GW_NULL};
    }
}

static void add_focus(const struct gw_request *request, struct gw_profile *profile)
{
    const struct gw_focus *focus = gw_focus_of(request->view);
    gw_numbers calls = {0};

    if (focus->cut == GW_TIMED_CALLS) {
        GW_EACH (gpu, focus->view->gpus) {
            GW_EACH_OP (op, gpu) {
                *GW_APPEND(request->pool, calls) = GW_DURATION(op);
            }
        }
        add_scope(request, profile, GW_CALL_SCOPE, focus->view, calls);
    }
    if (focus->cut != GW_UNCUT && focus->cut != GW_STEADY_STEPS) {
        add_scope(request, profile, GW_FOCUS_SCOPE, focus->view, (gw_numbers){0});
    }
}

static void run_diff_profile(const struct gw_request *request)
{
    struct gw_profile profile = {0};

    gw_add_profile_head(request);
    add_scope(request, &profile, GW_TOTAL_SCOPE, request->view, (gw_numbers){0});
    add_focus(request, &profile);
    for (enum gw_step_kind kind = 0;
         kind < GW_STEP_KINDS && !request->view->cut_across_steps && !request->view->is_whole; kind++) {
        gw_numbers walls = {0};

        GW_EACH (gpu, request->view->gpus) {
            const struct gw_steps *steps = gw_steps_of(gpu);

            GW_EACH (step, steps->all) {
                if (step->kind == kind && gw_is_steady(steps, step)) {
                    *GW_APPEND(request->pool, walls) = gw_length_ns(gw_own_window(step));
                }
            }
        }
        if (walls.count > 0) {
            add_scope(request, &profile, kind ? gw_step_kind_name(kind) : "step",
                      gw_view_of_steady_steps(request->pool, request->view, kind), walls);
        }
    }
    GW_ADD_TABLE(request->result, &scopes_table, profile.scopes);
    GW_ADD_TABLE(request->result, &items_table, profile.items);
}

const struct gw_report gw_diff_profile_report = {
    "diff", NULL, run_diff_profile, {&gw_profile_head_table, &scopes_table, &items_table}};

void gw_read_profile_head(struct gw_pool *pool, const struct gw_result *result, struct gw_profile *profile)
{
    const struct gw_table *head = gw_table_of(result, &gw_profile_head_table);

    profile->head = head && head->row_count ? *(struct gw_profile_head *)gw_table_rows(pool, head)
                                            : (struct gw_profile_head){.world_size = GW_NULL};
}

void gw_read_diff_profile(struct gw_pool *pool, const struct gw_result *result, struct gw_profile *profile)
{
    gw_read_profile_head(pool, result, profile);
    GW_READ_ROWS(pool, result, &scopes_table, profile->scopes);
    GW_READ_ROWS(pool, result, &items_table, profile->items);
}
