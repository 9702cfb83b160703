// The tables of findings, which the summary and a job's verdict have too.
#pragma once

#include "findings/inquiry.h"
#include "reports/report.h"

extern const struct gw_table_spec gw_findings_table, gw_top_findings_table;
