import java.io.ByteArrayOutputStream;
import java.io.FileInputStream;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.zip.GZIPOutputStream;

/** Ships a log through three stages with bounded queues between them: FILE ENCODERS. */
public class Shipper {
    static final byte[] END = new byte[0];
    static final BlockingQueue<byte[]> plain = new ArrayBlockingQueue<>(8);
    static final BlockingQueue<byte[]> packed = new ArrayBlockingQueue<>(8);

    static Void read(String path, int encoders) throws Exception {
        try (FileInputStream in = new FileInputStream(path)) {
            for (byte[] block; (block = in.readNBytes(1 << 18)).length > 0; ) {
                plain.put(block);
            }
        }
        for (int i = 0; i < encoders; i++) {
            plain.put(END);
        }
        return null;
    }

    static Void encode() throws Exception {
        for (byte[] block; (block = plain.take()) != END; ) {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            try (GZIPOutputStream out = new GZIPOutputStream(bytes)) {
                out.write(block);
            }
            packed.put(bytes.toByteArray());
        }
        packed.put(END);
        return null;
    }

    static void start(String name, Callable<Void> stage) {
        new Thread(new FutureTask<>(stage), name).start();
    }

    public static void main(String[] args) throws Exception {
        int encoders = Integer.parseInt(args[1]);
        start("reader", () -> read(args[0], encoders));
        for (int i = 0; i < encoders; i++) {
            start("encoder-" + i, Shipper::encode);
        }
        for (int ended = 0; ended < encoders; ) {
            byte[] block = packed.take();
            System.out.write(block);
            ended += block == END ? 1 : 0;
        }
    }
}
