// The default number of slots: the affinity mask, and control groups laid out as the kernel shows them.
#include "dispatch/cpu_limit.hpp"

#include <fstream>

#include "dispatch/support.hpp"

namespace drover::test {
namespace {

class CgroupLimit : public testing::Test {
 protected:
  CgroupLimit() {
    std::string pattern = std::filesystem::temp_directory_path() / "drover-cgroup-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("can't make " + pattern);
    root_ = pattern;
  }
  ~CgroupLimit() override { std::filesystem::remove_all(root_); }

  void write(const std::string& path, std::string_view text) const {
    std::filesystem::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text << '\n';
  }
  [[nodiscard]] std::optional<unsigned> limit() const {
    return detail::cgroup_cpu_limit(root_ / "self", root_);
  }

 private:
  std::filesystem::path root_;
};

TEST_F(CgroupLimit, IsRoundedUpToWholeCpus) {
  write("self", "0::/app");
  for (const auto& [text, cpus] :
       {std::pair("200000 100000", 2U), {"250000 100000", 3U}, {"1000 100000", 1U}}) {
    write("app/cpu.max", text);
    EXPECT_EQ(limit(), cpus) << text;
  }
}

TEST_F(CgroupLimit, IsTheTightestOfTheGroupAndThoseAboveIt) {
  write("self", "0::/pods/pod:1/app");
  write("pods/pod:1/app/cpu.max", "max 100000");
  write("pods/pod:1/cpu.max", "800000 100000");
  write("pods/cpu.max", "300000 100000");
  write("pods/other/cpu.max", "100000 100000");
  EXPECT_EQ(limit(), 3U);
}

TEST_F(CgroupLimit, IsFoundAtTheRootInAContainer) {
  write("cpu.max", "400000 100000");
  for (const char* membership : {"0::/", "0::/a/path/on/the/host"}) {
    write("self", membership);
    EXPECT_EQ(limit(), 4U) << membership;
  }
}

TEST_F(CgroupLimit, IsReadFromTheCpuControllerOfVersion1) {
  write("self", "5:cpuset:/app\n4:cpu,cpuacct:/app\n1:name=systemd:/app\n0::/app");
  for (const auto& [controller, quota] : {std::pair("cpu,cpuacct", "150000"), {"cpuset", "50000"}}) {
    write(std::string(controller) + "/app/cpu.cfs_quota_us", quota);
    write(std::string(controller) + "/app/cpu.cfs_period_us", "100000");
  }
  EXPECT_EQ(limit(), 2U);
  write("cpu,cpuacct/app/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(limit(), std::nullopt);
}

TEST_F(CgroupLimit, IsAbsentWithoutAUsableQuota) {
  EXPECT_EQ(limit(), std::nullopt);
  write("self", "0::/app");
  for (const char* text : {"max 100000", "", "100000", "100000 0", "nonsense"}) {
    write("app/cpu.max", text);
    EXPECT_EQ(limit(), std::nullopt) << text;
  }
}

TEST(UsableCpus, FollowTheAffinityMaskAndAreTheDefaultSlots) {
  EXPECT_EQ(Dispatcher().slots(), usable_cpus());
  const OneCpu pin;
  EXPECT_EQ(usable_cpus(), 1U);
}

}  // namespace
}  // namespace drover::test
