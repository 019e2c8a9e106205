// The machine sizes that are built in: virtual CPUs, GiB of memory and GPUs. Each block names its source.
#include <fmt/format.h>

#include <cmath>

#include "formats/vm_sizes.hpp"

namespace drover::detail {
namespace {

struct Shape {
  std::uint32_t cores;
  double gibibytes;
  std::uint32_t gpus = 0;
};
using Shapes = std::vector<Shape>;

Shapes in_proportion(double gibibytes_per_core, std::initializer_list<std::uint32_t> cores,
                     Shapes others = {}) {
  for (const std::uint32_t count : cores) others.push_back({count, count * gibibytes_per_core});
  return others;
}

struct SizeTable {
  void one(std::string name, std::string_view family, Shape shape) {
    sizes.push_back({.name = std::move(name),
                     .cores = shape.cores,
                     .memory_bytes = static_cast<std::uint64_t>(std::llround(shape.gibibytes * 1024)) << 20,
                     .family = std::string(family),
                     .gpus = shape.gpus});
  }
  /// The {} in `name` is the number of cores.
  void by_cores(std::string_view name, std::string_view family, const Shapes& shapes) {
    for (const Shape& shape : shapes) one(fmt::format(fmt::runtime(name), shape.cores), family, shape);
  }
  /// The {} in `name` counts up from `first`.
  void numbered(std::string_view name, std::string_view family, int first, const Shapes& shapes) {
    for (const Shape& shape : shapes) one(fmt::format(fmt::runtime(name), first++), family, shape);
  }
  /// Google's series is its family, and starts its name.
  void google(const std::string& kind, const Shapes& shapes) {
    by_cores(kind + "-{}", kind.substr(0, kind.find('-')), shapes);
  }

  std::vector<VmSize> sizes;
};

// A family is spelled as in Azure's quotas, less "standard" and "Family", where Microsoft's list of them
// shows it: MicrosoftDocs/azure-ai-docs,
// articles/machine-learning/reference-managed-online-endpoints-vm-sku-list.md. Otherwise it is the name of
// the series.
void add_older_azure_sizes(SizeTable& table) {
  // MicrosoftDocs/azure-docs, articles/cloud-services/cloud-services-sizes-specs.md.
  table.one("ExtraSmall", "A", {1, 0.75});
  table.one("Small", "A", {1, 1.75});
  table.one("Medium", "A", {2, 3.5});
  table.one("Large", "A", {4, 7});
  table.one("ExtraLarge", "A", {8, 14});
  table.numbered("Standard_D{}", "D", 1, in_proportion(3.5, {1, 2, 4, 8}));
  table.numbered("Standard_D{}", "D", 11, in_proportion(7, {2, 4, 8, 16}));

  // skypilot-org/skypilot-catalog, catalogs/azure/instances.csv and catalogs/v5/azure/az_ml_vms.csv.
  table.numbered("Standard_A{}", "A", 0,
                 {{1, 0.75}, {1, 1.75}, {2, 3.5}, {4, 7}, {8, 14}, {2, 14}, {4, 28}, {8, 56}});
  table.by_cores("Standard_A{}_v2", "Av2", in_proportion(2, {1, 2, 4, 8}));
  table.by_cores("Standard_A{}m_v2", "Av2", in_proportion(8, {2, 4, 8}));
  table.numbered("Standard_D{}_v2", "Dv2", 11, in_proportion(7, {2, 4, 8, 16, 20}));

  // kubernetes/autoscaler, cluster-autoscaler/cloudprovider/azure/azure_instance_types.go.
  table.numbered("Standard_DS{}_v2", "DSv2", 11, in_proportion(7, {2, 4, 8, 16}));
  table.by_cores("Standard_F{}s", "FS", in_proportion(2, {2, 4, 8, 16}));
  table.by_cores("Standard_NC{}s_v3", "NCSv3", {{6, 112, 1}, {12, 224, 2}, {24, 448, 4}});
}

// MicrosoftDocs/azure-docs, articles/virtual-machines: the page of each series, such as dv5-dsv5-series.md.
void add_azure_sizes(SizeTable& table) {
  const Shapes d_v2 = in_proportion(3.5, {1, 2, 4, 8, 16});
  table.numbered("Standard_D{}_v2", "Dv2", 1, d_v2);
  table.numbered("Standard_DS{}_v2", "DSv2", 1, d_v2);

  const Shapes d_to_64 = in_proportion(4, {2, 4, 8, 16, 32, 48, 64});
  table.by_cores("Standard_D{}_v3", "Dv3", d_to_64);
  table.by_cores("Standard_D{}s_v3", "DSv3", d_to_64);
  table.by_cores("Standard_D{}d_v4", "DDv4", d_to_64);
  table.by_cores("Standard_D{}ds_v4", "DDSv4", d_to_64);
  const Shapes d_to_96 = in_proportion(4, {96}, d_to_64);
  table.by_cores("Standard_D{}a_v4", "DAv4", d_to_96);
  table.by_cores("Standard_D{}as_v4", "DASv4", d_to_96);
  table.by_cores("Standard_D{}_v5", "Dv5", d_to_96);
  table.by_cores("Standard_D{}s_v5", "DSv5", d_to_96);
  table.by_cores("Standard_D{}d_v5", "DDv5", d_to_96);
  table.by_cores("Standard_D{}ds_v5", "DDSv5", d_to_96);
  table.by_cores("Standard_D{}as_v5", "DASv5", d_to_96);
  table.by_cores("Standard_D{}ads_v5", "DADSv5", d_to_96);

  const auto e_series = [](Shapes largest) {
    return in_proportion(8, {2, 4, 8, 16, 20, 32, 48}, std::move(largest));
  };
  table.by_cores("Standard_E{}_v3", "Ev3", e_series({{64, 432}}));
  table.by_cores("Standard_E{}s_v3", "ESv3", e_series({{64, 432}}));
  table.by_cores("Standard_E{}d_v4", "EDv4", e_series({{64, 504}}));
  table.by_cores("Standard_E{}ds_v4", "EDSv4", e_series({{64, 504}}));
  const Shapes e_v5 = e_series({{64, 512}, {96, 672}});
  table.by_cores("Standard_E{}d_v5", "EDv5", e_v5);
  table.by_cores("Standard_E{}ds_v5", "EDSv5", e_v5);
  table.by_cores("Standard_E{}as_v5", "EASv5", e_v5);
  table.by_cores("Standard_E{}ads_v5", "EADSv5", e_v5);

  table.by_cores("Standard_F{}s_v2", "FSv2", in_proportion(2, {2, 4, 8, 16, 32, 48, 64, 72}));
  table.one("Standard_HB120rs_v2", "HBv2", {120, 480});
  table.one("Standard_HB120rs_v3", "HBv3", {120, 448});
  table.one("Standard_HB176rs_v4", "HBv4", {176, 688});
  table.one("Standard_HC44rs", "HC", {44, 352});
  table.by_cores("Standard_NC{}as_T4_v3", "NCASv3_T4", {{4, 28, 1}, {8, 56, 1}, {16, 110, 1}, {64, 440, 4}});
  table.by_cores("Standard_NC{}ads_A100_v4", "NCADSA100v4", {{24, 220, 1}, {48, 440, 2}, {96, 880, 4}});
  table.one("Standard_NC40ads_H100_v5", "NCADSH100v5", {40, 320, 1});
  table.one("Standard_NC80adis_H100_v5", "NCADSH100v5", {80, 640, 2});
}

// Cyclenerd/google-cloud-pricing-cost-calculator, build/gcp.yml. A share of a core counts as one.
void add_google_sizes(SizeTable& table) {
  table.one("e2-micro", "e2", {1, 1});
  table.one("e2-small", "e2", {1, 2});
  table.one("e2-medium", "e2", {1, 4});
  table.google("e2-standard", in_proportion(4, {2, 4, 8, 16, 32}));
  table.google("e2-highmem", in_proportion(8, {2, 4, 8, 16}));
  table.google("e2-highcpu", in_proportion(1, {2, 4, 8, 16, 32}));
  table.google("n1-standard", in_proportion(3.75, {1, 2, 4, 8, 16, 32, 64, 96}));
  table.google("n1-highmem", in_proportion(6.5, {2, 4, 8, 16, 32, 64, 96}));
  table.google("n1-highcpu", in_proportion(0.9, {2, 4, 8, 16, 32, 64, 96}));
  table.google("n2-standard", in_proportion(4, {2, 4, 8, 16, 32, 48, 64, 80, 96, 128}));
  table.google("n2-highmem", in_proportion(8, {2, 4, 8, 16, 32, 48, 64, 80, 96}, {{128, 864}}));
  table.google("n2-highcpu", in_proportion(1, {2, 4, 8, 16, 32, 48, 64, 80, 96}));
  table.google("n2d-standard", in_proportion(4, {2, 4, 8, 16, 32, 48, 64, 80, 96, 128, 224}));
  table.google("n2d-highmem", in_proportion(8, {2, 4, 8, 16, 32, 48, 64, 80, 96}));
  table.google("n2d-highcpu", in_proportion(1, {2, 4, 8, 16, 32, 48, 64, 80, 96, 128, 224}));
  table.google("n4-standard", in_proportion(4, {2, 4, 8, 16, 32, 48, 64, 80}));
  table.google("n4-highmem", in_proportion(8, {2, 4, 8, 16, 32, 48, 64, 80}));
  table.google("n4-highcpu", in_proportion(2, {2, 4, 8, 16, 32, 48, 64, 80}));
  table.google("t2d-standard", in_proportion(4, {1, 2, 4, 8, 16, 32, 48, 60}));
  table.google("t2a-standard", in_proportion(4, {1, 2, 4, 8, 16, 32, 48}));
  table.google("c2-standard", in_proportion(4, {4, 8, 16, 30, 60}));
  table.google("c2d-standard", in_proportion(4, {2, 4, 8, 16, 32, 56, 112}));
  table.google("c2d-highmem", in_proportion(8, {2, 4, 8, 16, 32, 56, 112}));
  table.google("c2d-highcpu", in_proportion(2, {2, 4, 8, 16, 32, 56, 112}));
  table.google("c3-standard", in_proportion(4, {4, 8, 22, 44, 88, 176}));
  table.google("c3-highmem", in_proportion(8, {4, 8, 22, 44, 88, 176}));
  table.google("c3-highcpu", in_proportion(2, {4, 8, 22, 44, 88, 176}));
  table.google("c3d-standard", in_proportion(4, {4, 8, 16, 30, 60, 90, 180, 360}));
  table.google("c3d-highmem", in_proportion(8, {4, 8, 16, 30, 60, 90, 180, 360}));
  table.google("c3d-highcpu",
               in_proportion(2, {4, 8, 16}, {{30, 59}, {60, 118}, {90, 177}, {180, 354}, {360, 708}}));
  table.google("h3-standard", {{88, 352}});
  table.google("m1-ultramem", {{40, 961}, {80, 1922}, {160, 3844}});
  table.google("m3-ultramem", {{32, 976}, {64, 1952}, {128, 3904}});
  table.google("m3-megamem", {{64, 976}, {128, 1952}});
  table.google("g2-standard", {{4, 16, 1},
                               {8, 32, 1},
                               {12, 48, 1},
                               {16, 64, 1},
                               {24, 96, 2},
                               {32, 128, 1},
                               {48, 192, 4},
                               {96, 384, 8}});
  for (const std::uint32_t gpus : {1U, 2U, 4U, 8U}) {
    table.one(fmt::format("a2-highgpu-{}g", gpus), "a2", {12 * gpus, 85.0 * gpus, gpus});
    table.one(fmt::format("a2-ultragpu-{}g", gpus), "a2", {12 * gpus, 170.0 * gpus, gpus});
  }
  table.one("a2-megagpu-16g", "a2", {96, 1360, 16});
  table.one("a3-highgpu-8g", "a3", {208, 1872, 8});
}

}  // namespace

const std::vector<VmSize>& built_in_vm_sizes() {
  static const std::vector<VmSize> sizes = [] {
    SizeTable table;
    add_azure_sizes(table);
    add_older_azure_sizes(table);
    add_google_sizes(table);
    return std::move(table.sizes);
  }();
  return sizes;
}

}  // namespace drover::detail
