using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

/// <summary>A thread waits at each kind of gate in turn, while a sleeping thread holds it.</summary>
static class Shop
{
    static readonly object stock = new object();
    static readonly Lock ledger = new Lock();
    static readonly SemaphoreSlim connections = new SemaphoreSlim(1);
    static volatile bool held;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void FetchPrice(int millis)
    {
        held = true;
        Thread.Sleep(millis);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void CheckStock(int millis)
    {
        lock (stock) FetchPrice(millis);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Book(int millis)
    {
        lock (ledger) FetchPrice(millis);
    }

    // A type of the library among the parameters does not make this the library's code.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Query(int millis, CancellationToken token)
    {
        connections.Wait(token);
        FetchPrice(millis);
        connections.Release();
    }

    static long Contend(Action<int> pass, int millis)
    {
        held = false;
        Task holder = Task.Run(() => pass(millis));
        while (!held) Thread.Yield();
        long start = Stopwatch.GetTimestamp();
        pass(0);
        long waited = (long)Stopwatch.GetElapsedTime(start).TotalNanoseconds;
        holder.Wait();
        return waited;
    }

    static string Round(int millis)
    {
        return $"monitor {Contend(CheckStock, millis)}\nlock {Contend(Book, millis)}\n"
            + $"semaphore {Contend(ms => Query(ms, CancellationToken.None), millis)}";
    }

    // With an argument it first runs for long enough that the library's locks are compiled anew.
    static void Main(string[] arguments)
    {
        for (int i = 0; i < 200 * arguments.Length; i++) Round(2);
        Round(20);
        Console.WriteLine("ready");
        Console.In.Read();
        Console.WriteLine(Round(300));
        Console.WriteLine("done");
        Console.In.ReadToEnd();
    }
}
