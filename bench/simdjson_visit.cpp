// The yardstick for JSON: simdjson loads a trace and visits each event's name and duration, and no more.
#include <cstdio>
#include <simdjson.h>

int main(int, char **arguments)
{
    simdjson::padded_string text = simdjson::padded_string::load(arguments[1]);
    simdjson::ondemand::parser parser;
    simdjson::ondemand::document trace = parser.iterate(text);
    size_t name_bytes = 0;
    double total_us = 0;

    for (simdjson::ondemand::object event : trace["traceEvents"]) {
        std::string_view name;
        double duration_us;

        name_bytes += event["name"].get(name) ? 0 : name.size();
        total_us += event["dur"].get(duration_us) ? 0 : duration_us;
    }
    std::printf("%zu %f\n", name_bytes, total_us);
}
