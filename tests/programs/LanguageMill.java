import java.lang.management.ManagementFactory;

/** Spends its CPU time in one method, and allocates in another. */
public class LanguageMill {
    static long sink;
    static byte[][] sacks = new byte[32][];

    static void grind(int rounds) {
        for (int i = 0; i < rounds; i++) sink = sink * 31 + i % 7;
    }

    static void fillSacks() {
        for (int i = 0; i < 256; i++) sacks[i % sacks.length] = new byte[1 << 16];
    }

    public static void main(String[] arguments) {
        var threads = ManagementFactory.getThreadMXBean();
        // In turns, since the flight recorder takes few samples a second and would miss most of a single burst.
        for (int turn = 0; turn < 20; turn++) {
            fillSacks();
            for (long end = threads.getCurrentThreadCpuTime() + 50_000_000L; threads.getCurrentThreadCpuTime() < end; )
                grind(200_000);
        }
        System.out.println(ProcessHandle.current().pid());
    }
}
