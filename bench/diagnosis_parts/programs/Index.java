import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;

/** Builds sorted blocks in parallel and keeps them all, so that the heap grows: BLOCKS. */
public class Index {
    static int[] block(int seed) {
        return new Random(seed).ints(50_000).sorted().toArray();
    }

    public static void main(String[] args) {
        IntStream seeds = IntStream.range(0, Integer.parseInt(args[0]));
        List<int[]> blocks = seeds.parallel().mapToObj(Index::block).toList();
        System.out.println(blocks.size());
    }
}
