// Decides which account each piece of idle time goes to.
#include "findings/diagnosis.h"

#define LONG_HOST_WORK_NS GW_MS
#define MIN_PAGEABLE_CALL_NS (50 * GW_US)

struct pass {
    struct gw_diagnosis *diagnosis;
    struct gw_view *view;
    const struct gw_steps *steps;
    bool in_lead, long_host_part;
    const struct gw_step *slow_step; // that the gap lies in, or NULL

    const struct gw_syncs *syncs;
    size_t returned; // how many of them
    // The sync to blame for now, and how much of the host's lead it lost that has not been charged yet.
    const struct gw_sync *sync;
    int64_t allowance_ns;
    const struct gw_sync *sited; // whose site is known
    uint32_t sync_site;
};

static void charge(const struct pass *pass, enum gw_account_kind kind, const struct gw_idle_piece *piece,
                   const void *instance)
{
    struct gw_account *account = &pass->diagnosis->accounts[kind];

    gw_charge(account, gw_length_ns(piece->span), instance, GW_SPAN_OF(piece->gap));
    gw_blame_site(pass->diagnosis->request->pool, account, piece->site, gw_length_ns(piece->span));
    account->idle_ns += gw_length_ns(piece->span);
}

// .item() blocks in a copy, and then again for no time in a stream sync. Syncs with no launch between them are one.
static void pass_syncs_until(struct pass *pass, int64_t at_ns)
{
    for (; pass->returned < pass->syncs->all.count && pass->syncs->all.items[pass->returned].returned_ns <= at_ns;
         pass->returned++) {
        const struct gw_sync *sync = &pass->syncs->all.items[pass->returned];
        unsigned flags = pass->view->call_flags[sync->thread][sync->call];
        bool follows = pass->sync && sync->thread == sync[-1].thread && sync->call == sync[-1].call + 1 &&
                       !(flags & GW_CALL_LAUNCHED);

        if (flags & GW_CALL_DEVICE_COPY &&
            gw_role_of(pass->view->trace, gw_call_of(pass->view->trace, sync)) == GW_COPIES_ASYNC) {
            continue; // it only happened to finish first
        }
        pass->allowance_ns = sync->blocked_ns + (follows ? pass->allowance_ns : 0);
        pass->sync = follows && pass->sync->blocked_ns > sync->blocked_ns ? pass->sync : sync;
    }
}

// Takes the front of the piece for the latest sync, as far as that is still to blame.
static void charge_sync(struct pass *pass, struct gw_idle_piece *piece)
{
    pass_syncs_until(pass, piece->span.start_ns);
    int64_t taken_ns = gw_min(pass->allowance_ns, gw_length_ns(piece->span));

    if (taken_ns == 0) {
        return;
    }
    if (pass->sited != pass->sync) {
        struct gw_context context =
            gw_context_at(pass->view, pass->sync->thread, gw_call_of(pass->view->trace, pass->sync)->start_ns);

        pass->sited = pass->sync;
        pass->sync_site = gw_site_of(pass->view, &context);
    }
    struct gw_idle_piece front = {
        {piece->span.start_ns, piece->span.start_ns + taken_ns}, piece->reason, pass->sync_site, piece->gap};

    charge(pass, GW_FOR_SYNC, &front, pass->sync);
    if (pass->diagnosis->accounts[GW_FOR_SYNC].case_ns == pass->diagnosis->accounts[GW_FOR_SYNC].worst_ns) {
        pass->diagnosis->worst_sync = pass->sync;
    }
    pass->allowance_ns -= taken_ns;
    piece->span.start_ns += taken_ns;
}

// The driver first copies pageable memory into a buffer of its own, inside the call.
static bool is_staging(const struct pass *pass, const struct gw_idle_piece *piece)
{
    return piece->reason == GW_COPY_LAUNCH &&
           pass->view->call_flags[piece->gap->thread][piece->gap->launch] & GW_CALL_PAGEABLE_COPY &&
           gw_length_ns(piece->span) >= MIN_PAGEABLE_CALL_NS;
}

static enum gw_account_kind account_of(const struct pass *pass, const struct gw_idle_piece *piece)
{
    switch (piece->reason) {
    case GW_DATA_LOADER:
        return GW_FOR_DATA;
    case GW_COMPILE:
    case GW_LOADING:
        return GW_FOR_COMPILE;
    case GW_GC:
        return GW_FOR_GC;
    case GW_ALLOCATOR:
        return GW_FOR_ALLOCATOR;
    case GW_STALLED:
        return GW_FOR_STALLS;
    case GW_EVENT_WAIT:
        return GW_FOR_EVENTS;
    case GW_SPACING:
        return GW_FOR_SPACING;
    case GW_UNLINKED:
        return piece->gap->before_migration ? GW_FOR_MIGRATIONS : GW_FOR_UNLINKED;
    default:
        return is_staging(pass, piece) ? GW_FOR_PAGEABLE : GW_FOR_LAUNCHES;
    }
}

static void visit_piece(void *context, const struct gw_idle_piece *whole)
{
    struct pass *pass = context;
    struct gw_idle_piece piece = *whole;
    enum gw_account_kind kind = account_of(pass, whole);

    if (pass->in_lead && gw_cause_of(piece.reason) > GW_LAUNCH) {
        return; // the GPU may have been running older work
    }
    *(pass->in_lead ? &pass->diagnosis->lead_ns : &pass->diagnosis->reason_ns[piece.reason]) +=
        gw_length_ns(piece.span);
    if (kind == GW_FOR_LAUNCHES) {
        bool is_long =
            gw_cause_of(piece.reason) == GW_HOST ? pass->long_host_part : gw_length_ns(piece.span) >= LONG_HOST_WORK_NS;

        kind = !is_long ? GW_FOR_LAUNCHES : pass->slow_step ? GW_FOR_SLOW_STEPS : GW_FOR_HOST_WORK;
    }
    if (kind == GW_FOR_LAUNCHES || kind == GW_FOR_HOST_WORK) {
        charge_sync(pass, &piece);
    } else if (kind <= GW_FOR_ALLOCATOR ||
               kind == GW_FOR_SLOW_STEPS) { // the lead that the sync lost would have been spent on this
        pass_syncs_until(pass, piece.span.start_ns);
        pass->allowance_ns = gw_max(0, pass->allowance_ns - gw_length_ns(piece.span));
    }
    if (gw_length_ns(piece.span) > 0) {
        charge(pass, kind, &piece, piece.gap);
    }
}

static void visit_gap(struct pass *pass, const struct gw_gap *gap)
{
    struct gw_span parts[GW_CAUSES];

    gw_split_gap(pass->view->trace, gap, parts);
    pass->long_host_part = gw_length_ns(parts[GW_HOST]) >= LONG_HOST_WORK_NS;
    pass->slow_step = NULL;
    if (GW_DURATION(gap) >= LONG_HOST_WORK_NS && pass->diagnosis->slow_steps > 0) {
        size_t begun = GW_COUNT_UP_TO(pass->steps->all, gap->start_ns);
        const struct gw_step *step = begun ? &pass->steps->all.items[begun - 1] : NULL;

        pass->slow_step = step && step->slow && gw_span_has(step->window, gap->start_ns) ? step : NULL;
    }
    gw_walk_gap(pass->view, gap, (struct gw_idle_visitor){visit_piece, pass});
}

void gw_diagnose_idle(struct gw_diagnosis *diagnosis, const struct gw_device *device)
{
    struct gw_view *view = diagnosis->request->view;
    struct gw_cover *windows = gw_windows_of(view, &diagnosis->scope, device);
    struct pass pass = {diagnosis, view, gw_steps_of(view, device), .syncs = gw_syncs_of(view, device->process)};
    struct gw_gap *lead = GW_NEW(diagnosis->request->pool, struct gw_gap);

    pass.in_lead = !windows && gw_lead_of(view, device, lead);
    if (pass.in_lead) {
        visit_gap(&pass, lead);
    }
    pass.in_lead = false;
    GW_EACH (gap, gw_timeline_of(view, device)->gaps) {
        if (gw_in_windows(windows, gap->start_ns)) {
            visit_gap(&pass, gap);
        }
    }
}
