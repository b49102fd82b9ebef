// C++'s locks, each waited for once.
#include <chrono>
#include <cstdio>
#include <future>
#include <mutex>
#include <shared_mutex>
#include <thread>

namespace shop {
std::mutex till;
std::shared_mutex prices;

std::promise<void> open_till, open_prices;

__attribute__((noinline)) void pay() {
    open_till.set_value();
    std::lock_guard<std::mutex> guard(till);
}

__attribute__((noinline)) void look_up() {
    open_prices.set_value();
    std::shared_lock<std::shared_mutex> guard(prices);
}

__attribute__((noinline)) std::thread count_cash() {
    std::lock_guard<std::mutex> guard(till);
    auto begun = open_till.get_future();
    std::thread customer(pay);
    begun.wait();
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    return customer;
}

__attribute__((noinline)) std::thread reprice() {
    std::unique_lock<std::shared_mutex> guard(prices);
    auto begun = open_prices.get_future();
    std::thread customer(look_up);
    begun.wait();
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    return customer;
}
} // namespace shop

int main() {
    shop::count_cash().join();
    shop::reprice().join();
    return std::puts("done") < 0;
}
